// The JIT's two values of Context::parallel_for, which wrap runtime/freestanding/thread_pool.h.
#pragma once

#include <kiln/kernel.h>

#include <cstdint>
#include <exception>

#include "codegen/llvm/abi.h"

namespace kiln::runtime {

/// On the caller and on the process's thread pool.
void parallel_for_on_pool(cpu::Context* context, cpu::Task task, std::int64_t count);

/// What Context::runtime points to for parallel_for_on_executor().
struct ExecutorState {
  const Executor* executor = nullptr;
  /// What the executor threw. It cannot unwind through generated code, so it waits here.
  std::exception_ptr failure;
};

void parallel_for_on_executor(cpu::Context* context, cpu::Task task, std::int64_t count);

}  // namespace kiln::runtime
