#include "ir/algebra/build.h"

#include <algorithm>
#include <cmath>

#include "ir/algebra/affine.h"
#include "ir/memo.h"
#include "ir/scalar.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

Expr fold_integers(Op op, DType type, std::int64_t a, std::int64_t b) {
  const auto wrapped = [&](std::uint64_t bits) {
    return integer(type == i32 ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits),
                   type);
  };
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  switch (op) {
    case Op::add: return wrapped(x + y);
    case Op::sub: return wrapped(x - y);
    case Op::mul: return wrapped(x * y);
    case Op::div: return b > 0 ? integer(floor_div(a, b), type) : Expr();
    case Op::mod: return b > 0 ? integer(a % b < 0 ? a % b + b : a % b, type) : Expr();
    case Op::min: return integer(std::min(a, b), type);
    case Op::max: return integer(std::max(a, b), type);
    case Op::less: return truth(a < b);
    case Op::less_equal: return truth(a <= b);
    case Op::equal: return truth(a == b);
    case Op::not_equal: return truth(a != b);
    default: return {};
  }
}

Expr fold_unsigned(Op op, DType type, std::uint64_t a, std::uint64_t b) {
  switch (op) {
    case Op::less: return truth(a < b);
    case Op::less_equal: return truth(a <= b);
    case Op::equal: return truth(a == b);
    case Op::not_equal: return truth(a != b);
    default:
      return integer(
          integer_arithmetic(op, type, static_cast<std::int64_t>(a), static_cast<std::int64_t>(b)),
          type);
  }
}

// A double has more than twice the digits of an f32, so rounding twice is harmless here.
Expr fold_reals(Op op, DType type, double a, double b) {
  switch (op) {
    case Op::add: return real(a + b, type);
    case Op::sub: return real(a - b, type);
    case Op::mul: return real(a * b, type);
    case Op::div: return real(a / b, type);
    default: return {};
  }
}

Expr fold_constants(Op op, DType type, std::span<const Expr> operands) {
  const Expr& a = operands[0];
  if (operands.size() == 2) {
    if (is_wide_unsigned(a->type)) return fold_unsigned(op, type, a->value, operands[1]->value);
    if (!is_float(a->type)) return fold_integers(op, type, a->value, operands[1]->value);
    return fold_reals(op, type, *as_real(a), *as_real(operands[1]));
  }
  if (op == Op::sqrt) return real(std::sqrt(*as_real(a)), type);
  if (op != Op::cast || is_float(a->type) || type != arithmetic_type(type)) return {};
  const bool is_unsigned = is_wide_unsigned(type) || is_wide_unsigned(a->type);
  if (is_unsigned && !is_float(type)) return integer(wrap_to(type, a->value), type);
  const auto value = static_cast<double>(number_of(a->type, a->value));
  return std::abs(value) < 0x1p31 ? number(value, type) : Expr();
}

// A factor that no index moves is distributed, so that an offset with run-time strides still has
// one term for each index.
Expr multiply(const Expr& a, const Expr& b) {
  Affine product;
  if (b->op == Op::constant) {
    product.add(Affine(a), b->value);
    return product.expr();
  }
  if (a->op == Op::constant || (a->last_index < 0 && b->last_index >= 0)) return multiply(b, a);
  if (b->last_index >= 0 || a->last_index < 0) {
    return a->hash < b->hash ? make(Op::mul, i64, {a, b}) : make(Op::mul, i64, {b, a});
  }
  Affine fixed(a);
  // Nested products of sums would double their terms at each level.
  constexpr std::size_t kMostDistributed = 32;
  if (fixed.terms.size() > kMostDistributed) return make(Op::mul, i64, {a, b});
  for (const auto& [atom, factor] : Affine(a).terms) {
    if (atom->last_index < 0) continue;
    product.add(make(Op::mul, i64, {atom, b}), factor);
    fixed.add(atom, -factor);
  }
  product.add(Affine(multiply(fixed.expr(), b)));
  return product.expr();
}

// c * (x / c) + x % c is x: this undoes a reshape.
Expr recombined(Affine sum) {
  for (const auto& [atom, factor] : sum.terms) {
    if (atom->op != Op::mod || atom[1]->op != Op::constant || atom[1]->value <= 0) continue;
    const Expr quotient = make(Op::div, i64, {atom[0], atom[1]});
    std::int64_t expected = 0;
    if (__builtin_mul_overflow(factor, atom[1]->value, &expected)) continue;
    if (sum.factor_of(quotient) != expected) continue;
    Affine change(atom[0]);
    change.add(atom, -1);
    change.add(quotient, -atom[1]->value);
    sum.add(change, std::int64_t{factor});
    return recombined(std::move(sum));
  }
  return sum.expr();
}

// A power of two, whose reciprocal is a normal float too.
bool has_exact_reciprocal(const Expr& divisor) {
  int exponent = 0;
  const double fraction = std::frexp(as_real(divisor).value_or(0), &exponent);
  return std::abs(fraction) == 0.5 && std::abs(exponent) < (divisor->type == f32 ? 126 : 1022);
}

Expr fold_arithmetic(Op op, DType type, const std::vector<Expr>& operands) {
  if (type == i64 && op == Op::mul) return multiply(operands[0], operands[1]);
  if (type == i64 && (op == Op::add || op == Op::sub || op == Op::neg)) {
    return recombined(Affine(make(op, i64, operands)));
  }
  if (op == Op::div && as_integer(operands[1]) == 1) return operands[0];
  if (op == Op::div && has_exact_reciprocal(operands[1]))
    return operands[0] * real(1 / *as_real(operands[1]), type);
  if (op == Op::mod && as_integer(operands[1]) == 1) return integer(0, type);
  if ((op == Op::min || op == Op::max) && operands[0] == operands[1]) return operands[0];
  return {};
}

Expr fold_logic(Op op, const std::vector<Expr>& operands) {
  const Expr& a = operands[0];
  switch (op) {
    case Op::where:
      if (a->op == Op::constant) return operands[is_true(a) ? 1 : 2];
      return operands[1] == operands[2] ? operands[1] : Expr();
    case Op::logical_and:
      if (is_true(a) || is_false(operands[1])) return operands[1];
      return is_false(a) || is_true(operands[1]) || a == operands[1] ? a : Expr();
    case Op::logical_or:
      if (is_false(a) || is_true(operands[1])) return operands[1];
      return is_true(a) || is_false(operands[1]) || a == operands[1] ? a : Expr();
    case Op::logical_not:
      if (a->op == Op::constant) return truth(is_false(a));
      if (a->op == Op::logical_not) return a[0];
      if (a->op == Op::logical_or) return both(opposite(a[0]), opposite(a[1]));
      if (a->op == Op::equal) return build(Op::not_equal, boolean, a->operands);
      if (a->op == Op::less && !is_float(a[0]->type)) return less_equal(a[1], a[0]);
      if (a->op == Op::less_equal && !is_float(a[0]->type)) return less(a[1], a[0]);
      return {};
    case Op::require: return is_true(a) ? a : Expr();
    default: return {};
  }
}

}  // namespace

Expr build(Op op, DType type, std::vector<Expr> operands, std::int64_t value) {
  Expr folded;
  if (op == Op::cast && operands[0]->type == type) return operands[0];
  if (op == Op::load && is_false(operands[0])) return number(0, type);
  if (!operands.empty()) folded = fold_logic(op, operands);
  if (!folded && is_elementwise(op) && op != Op::where) {
    if (std::ranges::all_of(operands, [](auto& e) { return e->op == Op::constant; })) {
      folded = fold_constants(op, type, operands);
    }
    if (!folded) folded = fold_arithmetic(op, type, operands);
  }
  return folded ? folded : make(op, type, std::move(operands), value);
}

Expr number(double value, DType type) {
  return is_float(type) ? real(value, type) : integer(static_cast<std::int64_t>(value), type);
}

Expr operator+(const Expr& a, const Expr& b) { return build(Op::add, a->type, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return build(Op::sub, a->type, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return build(Op::mul, a->type, {a, b}); }
Expr operator+(const Expr& a, std::int64_t b) { return a + integer(b); }
Expr operator-(const Expr& a, std::int64_t b) { return a - integer(b); }
Expr operator*(const Expr& a, std::int64_t b) { return a * integer(b); }
Expr operator/(const Expr& a, std::int64_t b) { return build(Op::div, i64, {a, integer(b)}); }
Expr operator%(const Expr& a, std::int64_t b) { return build(Op::mod, i64, {a, integer(b)}); }
Expr ceil_div(const Expr& a, std::int64_t b) { return (a + (b - 1)) / b; }
Expr min(const Expr& a, const Expr& b) { return build(Op::min, a->type, {a, b}); }
Expr max(const Expr& a, const Expr& b) { return build(Op::max, a->type, {a, b}); }

Expr multiply_add(const Expr& a, const Expr& b, const Expr& c) {
  return make(Op::fma, a->type, {a, b, c}, kFusedIfFast);
}

Expr less(const Expr& a, const Expr& b) { return build(Op::less, boolean, {a, b}); }
Expr less_equal(const Expr& a, const Expr& b) { return build(Op::less_equal, boolean, {a, b}); }
Expr equal(const Expr& a, const Expr& b) { return build(Op::equal, boolean, {a, b}); }
Expr is_nan(const Expr& a) {
  return is_float(a->type) ? build(Op::not_equal, boolean, {a, a}) : truth(false);
}
Expr both(const Expr& a, const Expr& b) { return build(Op::logical_and, boolean, {a, b}); }
Expr either(const Expr& a, const Expr& b) { return build(Op::logical_or, boolean, {a, b}); }
Expr opposite(const Expr& condition) { return build(Op::logical_not, boolean, {condition}); }
Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  return build(Op::where, a->type, {condition, a, b});
}
Expr cast(DType type, const Expr& a) { return build(Op::cast, type, {a}); }

std::vector<Expr> conjuncts(const Expr& condition) {
  if (is_true(condition)) return {};
  return operands_of_chain(Op::logical_and, condition);
}

bool uses(const Expr& expr, int index) {
  if (index < 0 || index > expr->last_index || ((expr->indices >> (index % 64)) & 1) == 0)
    return false;
  if (expr->last_index < 64) return true;
  bool found = false;
  for_each_node(expr,
                [&](const Expr& node) { found |= node->op == Op::index && node->value == index; });
  return found;
}

bool is_data_free(const Expr& expr) {
  return !contains(expr, Op::read) && !contains(expr, Op::load) && !contains(expr, Op::require) &&
         !contains(expr, Op::accumulator) && !contains(expr, Op::state) &&
         !contains(expr, Op::random_bits);
}

namespace {

std::optional<Expr> slope(const Expr& expr, int index, Memo<std::optional<Expr>>& known) {
  Expr sum = integer(0);
  for (const auto& [atom, factor] : Affine(expr).terms) {
    if (!uses(atom, index)) continue;
    if (atom->op == Op::index) {
      sum = sum + factor;
      continue;
    }
    if (atom->op != Op::mul || (uses(atom[0], index) && uses(atom[1], index))) return std::nullopt;
    const int moving = uses(atom[0], index) ? 0 : 1;
    const auto inner =
        known(atom[moving], [&, &part = atom[moving]] { return slope(part, index, known); });
    if (!inner) return std::nullopt;
    sum = sum + *inner * atom[1 - moving] * factor;
  }
  return sum;
}

}  // namespace

std::optional<Expr> slope(const Expr& expr, int index) {
  Memo<std::optional<Expr>> known;
  return slope(expr, index, known);
}

Expr Rewriter::operator()(const Expr& expr) {
  if (concerns_ && !concerns_(expr)) return expr;
  if (const auto known = done_.find(expr); known != done_.end()) return known->second;
  std::vector<Expr> operands;
  operands.reserve(expr->operands.size());
  for (const Expr& operand : expr->operands) operands.push_back((*this)(operand));

  Expr result =
      operands == expr->operands ? expr : build(expr->op, expr->type, operands, expr->value);
  // A node that folded into another kind is made of parts that have been through the rule.
  if (result->op == expr->op) {
    if (Expr replacement = rule_(result)) result = std::move(replacement);
  }
  done_.emplace(expr, result);
  return result;
}

Rewriter replacing(Op op, Rewriter::Rule rule) {
  return Rewriter(
      [op, rule = std::move(rule)](const Expr& e) { return e->op == op ? rule(e) : Expr(); },
      [op](const Expr& e) { return contains(e, op); });
}

Rewriter substituting(std::vector<Expr> values) {
  return replacing(Op::index, [values = std::move(values)](const Expr& e) {
    return e->value < std::ssize(values) ? values[e->value] : Expr();
  });
}

Expr substitute(const Expr& expr, int index, const Expr& value) {
  std::vector<Expr> values(index + 1);
  values[index] = value;
  return substituting(std::move(values))(expr);
}

}  // namespace kiln::ir
