// Loaded code, and what a caller must know to use it.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "jit/compile.h"
#include "planner/planner.h"
#include "runtime/code.h"
#include "runtime/sizes.h"

namespace kiln::runtime {

struct Executable {
  planner::Problem problem;
  jit::Provenance provenance;
  std::shared_ptr<const Code> code;
  /// The same program, scheduled for other values of the sizes that are read at each call.
  std::vector<Executable> alternatives = {};

  [[nodiscard]] const ir::Program& program() const { return *problem.program; }
  [[nodiscard]] Device device() const { return code->device; }

  /// These throw on overflow.
  [[nodiscard]] std::size_t workspace_bytes(std::span<const std::int64_t> sizes, int threads) const;
  [[nodiscard]] std::size_t constant_bytes(std::span<const std::int64_t> sizes, int threads) const;
};

Executable load_executable(const planner::Problem& problem, std::string_view object, Device device,
                           const jit::Provenance& provenance);

/// A solver that knows the sizes which are constants of the code.
SizeSolver compiled_sizes(const Executable& executable);

}  // namespace kiln::runtime
