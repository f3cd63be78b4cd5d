// The two ways to run a kernel's parallel loops: each is a Context::parallel_for.
//
// In both, each thread starts on a stretch of neighbouring iterations, the same one at every call,
// so that its caches and prefetchers have what it needs. It claims them one at a time, and then
// helps with the other stretches. A slow or sleeping thread delays only the iteration that it
// holds.
#pragma once

#include <kiln/kernel.h>

#include <cstdint>
#include <exception>

#include "codegen/llvm/abi.h"

namespace kiln::runtime {

/// On the caller and on the process's pool, whose threads start when they are first needed, and
/// again in a forked child. A caller that finds the pool busy runs the whole loop itself.
void parallel_for_on_pool(cpu::Context* context, cpu::Task task, std::int64_t count);

/// What Context::runtime points to for parallel_for_on_executor().
struct ExecutorState {
  const Executor* executor = nullptr;
  /// What the executor threw. It cannot unwind through generated code, so it waits here.
  std::exception_ptr failure;
};

void parallel_for_on_executor(cpu::Context* context, cpu::Task task, std::int64_t count);

}  // namespace kiln::runtime
