// The operands of a reduction, and whether each is better read in place or from a packed copy.
#pragma once

#include "planner/footprint.h"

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
std::vector<Operand> operands_of(const ScheduledGraph& scheduled, int stage);

/// How often each of its elements is used within `widths`.
double reuse_of(const Operand& operand, const Stage& stage, const Widths& widths);

/// Whether all that it reads is bound before the first call.
bool is_constant(const ScheduledGraph& scheduled, const Operand& operand);

/// Whether it is constant, large and hardly reused, as the weights of a matrix-vector product are.
/// The time is then that of reading its packed copy from memory.
bool is_streamed(const ScheduledGraph& scheduled, int number, const Operand& operand);

/// The least distance between its reads at neighbouring terms of the reduction.
double bytes_between_terms(const ScheduledGraph& scheduled, const Stage& stage,
                           const Operand& operand);

/// Whether a copy pays when vectors run along `vector_axis` over a region of `widths`.
bool is_worth_staging(const ScheduledGraph& scheduled, int number, const Operand& operand,
                      int vector_axis, const Widths& widths);

/// The vector instructions for one term of the reduction, once its reused operands are packed.
double instructions_per_term(const ScheduledGraph& scheduled, int number);

/// The free axis along which a broadcast operand has rows so short that its copy can keep them, and
/// need not be transposed; or -1.
int axis_of_short_rows(const ScheduledGraph& scheduled, int number, const Operand& operand,
                       int vector_axis);

/// The cycles that copying one element takes.
double staging_cycles(const ScheduledGraph& scheduled, int stage, const Operand& operand,
                      int vector_axis);

}  // namespace kiln::planner
