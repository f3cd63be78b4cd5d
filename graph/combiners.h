// Every reduction as a tuple with a combiner.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

Expr earlier(int component, DType type);
Expr later(int component, DType type);
Expr accumulator(int component, DType type);

/// A combiner's expression on the given earlier and later values of every component.
Expr combine(const Expr& combiner, std::span<const Expr> earlier, std::span<const Expr> later);

/// The state of a reduction after one more term. A built-in float sum of products takes it in with
/// a multiply-add, which is the only fusing that Kiln does unasked.
std::vector<Expr> after_step(const Reduction& reduction, std::span<const Expr> state,
                             std::span<const Expr> elements);

struct Reduced {
  Reduction reduction;
  /// In terms of the accumulators.
  Expr value;
};

/// `axes` are the indices that it runs over, and `extents` theirs.
Reduced builtin_reduction(ir::ReductionKind kind, const Expr& element, std::span<const Expr> axes,
                          std::span<const Expr> extents);

/// What reduces `element` by add, max or min, and the value that changes no other, not even a zero.
Component joining(Op op, const Expr& element);
Expr identity_of(Op op, DType type);

/// Whether component `n` of a reduction is joined by `op` and nothing else.
bool merges_by(Op op, const Reduction& reduction, int n);

/// Whether it is a sum that a schedule may regroup, or a reproducible sum of products.
bool is_sum(const Reduction& reduction, int n);

/// Whether schedules that group its terms differently may round them differently.
bool depends_on_grouping(const Reduction& reduction);

/// The reduction's components after `first` others.
Component renumbered(Component component, int first);

/// The same combiner with one more component, which says whether a state holds any element yet. It
/// starts from an identity, so its parts can be reduced apart and then merged.
Reduction with_identity(const Reduction& reduction);

}  // namespace kiln::graph
