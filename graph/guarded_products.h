// Sums of `where(c, a * b, 0)` in which `a` is 0 wherever `c` is false, as in masked attention.
//
// Such a guard matters only where `b` is not finite, and the product is then NaN. So the sum is
// planned as a plain product. A CPU also runs it as one, and goes over a tile again with the guard
// only if that gave NaN. Tensor cores run it as one wherever a block's factors are all finite.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace kiln::graph {

/// Rewrites each such term, of product `p`, to the relaxed form `where(p == p || c, p, 0)`. It must
/// precede inlining, while it can still be shown that `p` is safe to read without `c`.
Graph relax_guards(Graph graph);

/// The `p` of a term in the relaxed form. Any other term is returned as it is.
Expr unguarded(const Expr& term);

/// The `where(c, p, 0)` of a term in the relaxed form. Any other term is returned as it is.
Expr strictly_guarded(const Expr& term);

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

/// Takes the guards off the relaxed terms, so that those are planned as plain products.
UnguardedGraph lift_guards(Graph graph);

/// Puts lifted guards back, in the relaxed form.
Graph restore_guards(Graph graph, std::span<const LiftedGuard> guards);

}  // namespace kiln::graph
