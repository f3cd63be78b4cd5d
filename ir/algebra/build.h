// Building and rewriting expressions. Everything here folds constants and keeps i64 arithmetic in
// its normal form, and none of it changes a float result or drops a guard that a read needs.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"

namespace kiln::ir {

/// Like make(), with folding.
Expr build(Op op, DType type, std::vector<Expr> operands, std::int64_t value = 0);

/// `value` as a constant of any type.
Expr number(double value, DType type);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator+(const Expr& a, std::int64_t b);
Expr operator-(const Expr& a, std::int64_t b);
Expr operator*(const Expr& a, std::int64_t b);
Expr operator/(const Expr& a, std::int64_t b);
Expr operator%(const Expr& a, std::int64_t b);
Expr ceil_div(const Expr& a, std::int64_t b);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);

/// The `value` of an `fma` that a target without the instruction may round twice.
inline constexpr std::int64_t kFusedIfFast = 1;
Expr multiply_add(const Expr& a, const Expr& b, const Expr& c);

/// The `value` of an `exp` or `exp2` that is a weight of a softmax. Its operand is never positive,
/// and may be rounded once more. In f32, a result under 2^-100 may be 0.
inline constexpr std::int64_t kSoftmaxWeight = 1;

Expr less(const Expr& a, const Expr& b);
Expr less_equal(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
Expr is_nan(const Expr& a);
Expr both(const Expr& a, const Expr& b);
Expr either(const Expr& a, const Expr& b);
Expr opposite(const Expr& condition);
Expr where(const Expr& condition, const Expr& a, const Expr& b);
Expr cast(DType type, const Expr& a);

inline bool is_true(const Expr& condition) {
  return condition->op == Op::constant && condition->value != 0;
}
inline bool is_false(const Expr& condition) {
  return condition->op == Op::constant && condition->value == 0;
}

/// The conditions that `condition` joins with `&&`, in order.
std::vector<Expr> conjuncts(const Expr& condition);

bool uses(const Expr& expr, int index);

/// Whether its value comes from indices and sizes alone.
bool is_data_free(const Expr& expr);

/// By how much an i64 grows with each step of `index`, unless that varies with the index.
std::optional<Expr> slope(const Expr& expr, int index);

/// Rebuilds expressions from the leaves up, passing each rebuilt node through a rule once.
class Rewriter {
 public:
  /// Gives a node's replacement, or nothing to keep it.
  using Rule = std::function<Expr(const Expr&)>;

  /// Subexpressions for which `concerns` is false are kept without a visit.
  explicit Rewriter(Rule rule, std::function<bool(const Expr&)> concerns = {})
      : rule_(std::move(rule)), concerns_(std::move(concerns)) {}

  Expr operator()(const Expr& expr);

 private:
  Rule rule_;
  std::function<bool(const Expr&)> concerns_;
  std::unordered_map<Expr, Expr> done_;
};

/// Passes each node with this `op` through `rule`.
Rewriter replacing(Op op, Rewriter::Rule rule);

/// Replaces each index n by `values[n]` at once. An index with no value stays.
Rewriter substituting(std::vector<Expr> values);
Expr substitute(const Expr& expr, int index, const Expr& value);

}  // namespace kiln::ir
