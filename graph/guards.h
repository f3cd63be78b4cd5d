// Making guarded reads safe to evaluate on every lane.
#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace kiln::graph {

/// Remembers what a walk has made of each node under each guard, so that shared nodes stay shared.
/// A guard is nothing, or grows by `both` on its right as the walk goes in.
class GuardedMemo {
 public:
  /// `make` must add to `guards_used` if its result depends on the guard.
  Expr find_or_make(const Expr& expr, const Expr& guard, int& guards_used,
                    const std::function<Expr()>& make);

 private:
  std::unordered_map<Expr, Expr> anywhere_;
  std::unordered_map<Expr, std::unordered_map<const ir::Node*, std::pair<Expr, Expr>>> guarded_;
  int versions_ = 0;
};

/// The guard of one operand of `node`, given the operand before it, if the node guards it at all.
Expr guard_of_operand(Op node, std::size_t operand, const Expr& first);

/// What both branches of a `where` evaluate, and so needs no guard of its own. Nothing for any
/// other node. A walk that visits these first does not make two versions of them.
std::vector<Expr> common_to_branches(const Expr& node);

/// That one coordinate is inside its dimension.
Expr is_inside(const Expr& position, const Expr& extent);

/// Whether it can be evaluated wherever `facts` hold, with no access outside a tensor and no check.
bool is_safe(const Expr& expr, const Graph& graph, const ir::Facts& facts);

/// Turns each read into a load. One that is safe only under its guards gets them as its predicate,
/// and so does each `require`.
Expr predicate_reads(const Expr& expr, const Graph& graph, const ir::Facts& facts);

}  // namespace kiln::graph
