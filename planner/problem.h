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

/// What code may assume of a size that it reads at each call.
struct SizeClass {
  std::int64_t least = 0;
  std::int64_t most = ir::kMaxExtent;
  /// A power of two that divides it.
  std::int64_t multiple = 1;

  bool operator==(const SizeClass&) const = default;
};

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
  /// For each size, the values that the code must serve. Empty means any.
  std::vector<SizeClass> classes = {};
  /// A power of two that divides every run-time stride.
  std::int64_t stride_multiple = 1;
};

}  // namespace kiln::planner
