// What is to be scheduled: a program, its sizes and the machine.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ir/program.h"
#include "targets/machine.h"

namespace kiln::planner {

using targets::Gpu;
using targets::Machine;

struct Problem {
  std::shared_ptr<const ir::Program> program;
  /// For each size: its value if it is a constant of the kernel.
  std::vector<std::optional<std::int64_t>> fixed;
  /// For each size: the value to schedule for. The kernel is right for any other.
  std::vector<std::int64_t> typical;
  /// For each argument, inputs and then outputs: whether its outer strides are run-time values.
  /// Otherwise it is dense. Empty means that all are dense.
  std::vector<bool> strided;
  Machine machine;
  /// As in CompileOptions.
  bool fast_math = false;
};

}  // namespace kiln::planner
