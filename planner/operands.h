// The operands of a reduction: the parts of its terms that could be read from a packed copy.
#pragma once

#include "planner/group.h"

namespace kiln::planner {

/// A read, or the largest expression round it that moves with no other axes and that the reduction
/// uses again for each value of some axis: `W(k, j) * scale(j)` in a quantised product.
struct Operand {
  Expr expr;
  /// The narrowest read that moves with all of its axes.
  Expr read;

  /// A free axis that it uses only through its quotient by `grain`, as when each run of tokens
  /// picks one expert's weights. It holds still, and is reused, along each run.
  int coarse_axis = -1;
  std::int64_t grain = 1;
  /// The same for a reduced axis, as when two weights share a byte, or a group of them a scale.
  int coarse_term_axis = -1;
  std::int64_t term_grain = 1;

  [[nodiscard]] std::int64_t grain_of(int axis) const {
    return axis == coarse_axis ? grain : axis == coarse_term_axis ? term_grain : 1;
  }
  [[nodiscard]] bool is_plain() const { return expr == read; }
};

/// Only those that can be evaluated apart from what surrounds them.
std::vector<Operand> operands_of(const Group& group, int stage);

/// How often each of its elements is used within `widths`.
double reuse_of(const Operand& operand, const Stage& stage, const Widths& widths);

/// Whether it is one of several matrices, which data picks: `W(expert(t), k, j)`.
bool is_picked(const Operand& operand);

/// Whether all that it reads is bound before the first call, but for what picks it.
bool is_constant(const Group& group, const Operand& operand);

}  // namespace kiln::planner
