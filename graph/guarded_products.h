// Sums of `where(c, a * b, 0)` in which `a` is 0 wherever `c` is false, as in masked attention.
//
// Such a guard matters only where `b` is not finite, and the product is then NaN. So the sum is
// planned as a plain product. A CPU also runs it as one, and goes over a tile again with the guard
// only if that gave NaN. A GPU predicates each multiply-add.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace kiln::graph {

/// Writes each such term `p` as `where(p == p || c, p, 0)`, which says all of the above by itself.
/// Call it before inlining, while it can still be shown that `p` is safe to read without `c`.
void relax_guards(Graph& graph);

/// The `p` of a term in that form. Any other term is as it is.
Expr unguarded(const Expr& term);

/// As after_step(), but a guard round a product chooses whether its multiply-add is done. The sum
/// then has the bits of one that has zeros in place of a guard.
std::vector<Expr> after_guarded_step(Reduction reduction, std::span<const Expr> state,
                                     std::vector<Expr> elements);

/// A guard that has been taken off one component of a stage's reduction.
struct LiftedGuard {
  int stage;
  int component;
  /// It reads only inputs, so it can be evaluated wherever the stage ends up.
  Expr condition;
};

/// Takes the guards off the terms in that form, if `may_lift` agrees for the reduction without
/// them.
std::vector<LiftedGuard> lift_guards(Graph& graph,
                                     const std::function<bool(const Reduction&)>& may_lift);

/// Puts them back, in that form if `relaxed`, and otherwise as they were written.
void restore_guards(Graph& graph, std::span<const LiftedGuard> guards, bool relaxed);

}  // namespace kiln::graph
