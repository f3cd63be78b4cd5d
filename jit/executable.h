// Loaded object code, and what a caller must know to use it.
#pragma once

#include <cstddef>
#include <string_view>

#include "jit/abi.h"
#include "jit/compile.h"
#include "jit/cpu/loader.h"
#include "jit/sizes.h"
#include "schedules/planner.h"

namespace kiln::jit {

/// The entry points of jit/abi.h.
struct EntryPoints {
  ByteCount workspace_bytes = nullptr;
  ByteCount constant_bytes = nullptr;
  Entry prepare = nullptr;
  Entry run = nullptr;
};

struct Executable {
  schedules::Problem problem;
  Provenance provenance;
  EntryPoints entries;
  /// Keeps the entry points alive.
  std::shared_ptr<const cpu::LoadedObject> code;

  [[nodiscard]] const ir::Program& program() const { return *problem.program; }
};

Executable load_executable(const schedules::Problem& problem, std::string_view object,
                           const Provenance& provenance);

/// One of the byte counts, for these sizes and threads. Throws ErrorCode::resource on overflow.
std::size_t count_bytes(const Executable& executable, ByteCount count,
                        std::span<const std::int64_t> sizes, int threads);

/// A solver that knows the sizes which are constants of the code.
SizeSolver compiled_sizes(const Executable& executable);

/// Throws the error for a Context::fault other than 0.
[[noreturn]] void report_fault(const ir::Program& program, const Context& context);

Kernel kernel_of(Executable executable);

}  // namespace kiln::jit
