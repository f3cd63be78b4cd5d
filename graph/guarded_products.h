// Sums of `where(c, a * b, 0)` in which `a` is 0 wherever `c` is false, as in masked attention.
//
// Such a guard matters only where `b` is not finite, and the product is then NaN. So the sum is
// planned as a plain product. A CPU also runs it as one, and goes over a tile again with the guard
// only if that gave NaN. A GPU predicates each multiply-add.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace kiln::graph {

/// Rewrites each such term, of product `p`, to the relaxed form `where(p == p || c, p, 0)`. It must
/// precede inlining, while it can still be shown that `p` is safe to read without `c`.
Graph relax_guards(Graph graph);

/// The `p` of a term in the relaxed form. Any other term is returned as it is.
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

struct UnguardedGraph {
  Graph graph;
  std::vector<LiftedGuard> guards;
};

/// Takes the guards off the relaxed terms, so that those are planned as plain products. `may_lift`
/// is asked about each reduction as it would be without its guard.
UnguardedGraph lift_guards(Graph graph, const std::function<bool(const Reduction&)>& may_lift);

/// Puts lifted guards back, in the relaxed form if `relaxed`, and otherwise as they were written.
Graph restore_guards(Graph graph, std::span<const LiftedGuard> guards, bool relaxed);

}  // namespace kiln::graph
