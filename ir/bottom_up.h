// Computing a value for an expression of unary and binary operations, from its leaves up.
#pragma once

#include <type_traits>
#include <unordered_map>

#include "ir/expr.h"

namespace kiln::ir {

/// `of_leaf(node)` gives the value of a leaf, and `combine(node, a, b)` that of any other node from
/// the values of its first and last operands.
template <typename Leaf, typename Combine, typename Value = std::invoke_result_t<Leaf, Expr>>
Value bottom_up(const Expr& expr, const Leaf& of_leaf, const Combine& combine) {
  if (expr->operands.empty()) return of_leaf(expr);
  // A shallow expression is walked as a tree, which allocates nothing. In a deep one, shared
  // operands could make that exponential.
  if (expr->height <= 12) {
    const Value a = bottom_up(expr[0], of_leaf, combine);
    if (expr->operands.size() == 1) return combine(expr, a, a);
    return combine(expr, a, bottom_up(expr[1], of_leaf, combine));
  }
  std::unordered_map<Expr, Value> known;
  for_each_node(expr, [&](const Expr& node) {
    known.emplace(node, node->operands.empty()
                            ? of_leaf(node)
                            : combine(node, known.at(node[0]), known.at(node->operands.back())));
  });
  return known.at(expr);
}

}  // namespace kiln::ir
