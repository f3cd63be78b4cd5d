// What a program does with the floats of its inputs, so that random ones can be made to suit it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/program.h"

namespace kiln::tuner {

struct FloatUse {
  /// The length of the longest sum of products that it is a factor of, as a layer's weights are.
  double terms = 1;
  /// Whether it divides, or is under a root or a logarithm, as a stored variance is.
  bool is_positive = false;
};

/// One for each tensor. Only those that no reduction leads to have any use.
std::vector<FloatUse> float_uses(const ir::Program& program, std::span<const std::int64_t> sizes);

/// A tensor's value, for passing its uses on. What a loop carries is a read of its initial value,
/// at no position.
ir::Expr value_or_initial(const ir::Program& program, int tensor);

}  // namespace kiln::tuner
