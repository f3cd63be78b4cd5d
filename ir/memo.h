// Expressions share their operands, so a walk that follows every path takes exponential time.
#pragma once

#include <unordered_map>

#include "ir/expr.h"

namespace kiln::ir {

/// What one recursive walk has found for each node.
template <typename Result>
class Memo {
 public:
  /// What `compute` gives, which may use this memo for the node's operands.
  template <typename Compute>
  Result operator()(const Expr& node, const Compute& compute) {
    if (node->height < kLowestRemembered) return compute();
    if (const auto known = known_.find(node); known != known_.end()) return known->second;
    Result result = compute();
    known_.emplace(node, result);
    return result;
  }

 private:
  /// Below this height, walking a shared node again is cheaper than remembering it.
  static constexpr int kLowestRemembered = 6;

  std::unordered_map<Expr, Result> known_;
};

/// The distinct operands of a chain of `op`, such as a, b and c of `(a && b) && (a && c)`, in
/// order.
std::vector<Expr> operands_of_chain(Op op, const Expr& chain);

}  // namespace kiln::ir
