// Rewriting the expressions of a program with no simplification, since whether a position is
// checked before the call goes by its spelling.
#pragma once

#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/expr.h"

namespace kiln::parts {

/// Passes each distinct node through a rule once, operands first.
class Verbatim {
 public:
  /// Takes a node as it was, and its new operands.
  using Rule = std::function<ir::Expr(const ir::Expr&, std::vector<ir::Expr>)>;

  explicit Verbatim(Rule rule) : rule_(std::move(rule)) {}

  ir::Expr operator()(const ir::Expr& expr) {
    if (const auto known = done_.find(expr); known != done_.end()) return known->second;
    ir::Expr result = rule_(expr, (*this)(expr->operands));
    return done_[expr] = std::move(result);
  }

  std::vector<ir::Expr> operator()(std::vector<ir::Expr> list) {
    for (ir::Expr& expr : list) expr = (*this)(expr);
    return list;
  }

  [[nodiscard]] bool has_met(const ir::Expr& expr) const { return done_.contains(expr); }

 private:
  Rule rule_;
  std::unordered_map<ir::Expr, ir::Expr> done_;
};

}  // namespace kiln::parts
