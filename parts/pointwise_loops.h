// Loops in which each element of the state depends on no other, such as Mandelbrot's. Many steps of
// one are a reduction that runs in order, so the state stays in registers.
#pragma once

#include <optional>
#include <vector>

#include "ir/program.h"

namespace kiln::parts {

/// One step of one element. In its expressions, Op::state n is carried tensor n, in its own type.
struct PointwiseLoop {
  /// Those of the state's dimensions.
  std::vector<int> indices;
  /// For each state. They read only tensors from outside the loop, and may use the step's index.
  /// A loop of rank 0 with an `until` has one more state: a bool that says that it has ended.
  std::vector<ir::Expr> nexts;
  /// For a loop with an `until`: it has ended once this holds of all elements. Where it holds, no
  /// further step changes the element, so the elements need not stop together.
  ir::Expr has_ended = {};
};

/// Nothing if the loop is not of that kind.
std::optional<PointwiseLoop> as_pointwise(const ir::Program& program, const ir::LoopInfo& loop);

/// The states after a step for each value of `index`, from `initials`. `in_place_of` gives what
/// stands for an expression that has no state in it.
std::vector<ir::Expr> as_reduction(const PointwiseLoop& loop, int index,
                                   const std::vector<ir::Expr>& initials,
                                   const std::function<ir::Expr(const ir::Expr&)>& in_place_of);

}  // namespace kiln::parts
