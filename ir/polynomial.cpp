#include "ir/polynomial.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "ir/scalar.h"

namespace kiln::ir {
namespace {

// Products of sums grow exponentially, so past these an expression is left as an atom.
constexpr std::size_t kMaxTerms = 32;
constexpr std::size_t kMaxDegree = 16;

bool by_hash(const Expr& a, const Expr& b) { return a->hash < b->hash; }

// `depth` bounds the work on shared operands.
bool is_never_negative(const Expr& expr, int depth = 8) {
  const auto operand = [&](int n) { return depth > 0 && is_never_negative(expr[n], depth - 1); };
  switch (expr->op) {
    case Op::size:
    case Op::index: return true;
    case Op::constant: return expr->value >= 0;
    case Op::add:
    case Op::mul:
    case Op::div:
    case Op::min: return operand(0) && operand(1);
    case Op::max: return operand(0) || operand(1);
    case Op::mod: return operand(1);
    default: return false;
  }
}

}  // namespace

bool Polynomial::Order::operator()(const Product& a, const Product& b) const {
  if (a.size() != b.size()) return a.size() > b.size();
  return std::ranges::lexicographical_compare(a, b, by_hash);
}

Polynomial::Polynomial(std::int64_t constant) {
  if (constant != 0) terms_.emplace(Product(), constant);
}

Polynomial::Polynomial(const Expr& expr) {
  if (expr->operands.empty()) {
    *this = apply(expr, {});
    return;
  }
  std::unordered_map<Expr, Polynomial> known;
  for_each_node(expr, [&](const Expr& node) {
    std::vector<Polynomial> operands;
    for (const Expr& operand : node->operands) operands.push_back(known.at(operand));
    Polynomial result = apply(node, operands);
    const bool too_large =
        result.terms_.size() > kMaxTerms ||
        (!result.terms_.empty() && result.terms_.begin()->first.size() > kMaxDegree);
    known.emplace(node, too_large ? atom(node) : std::move(result));
  });
  *this = std::move(known.at(expr));
}

Polynomial Polynomial::atom(const Expr& expr) {
  Polynomial result;
  result.add({expr}, 1);
  return result;
}

Polynomial Polynomial::apply(const Expr& node, const std::vector<Polynomial>& operands) {
  if (node->op == Op::constant) return node->value;
  if (node->type != i64 || !is_integer_arithmetic(node->op)) return atom(node);
  const Polynomial& a = operands.front();
  const Polynomial& b = operands.back();
  if (node->op == Op::neg) return a * -1;
  if (node->op == Op::add) return a + b;
  if (node->op == Op::sub) return a - b;
  if (node->op == Op::mul) return a * b;

  const std::optional<std::int64_t> right = b.constant();
  if (const std::optional<std::int64_t> left = a.constant(); left && right) {
    return integer_arithmetic(node->op, i64, *left, *right);
  }
  if (node->op == Op::min || node->op == Op::max) {
    if ((a - b).never_negative()) return node->op == Op::max ? a : b;
    if ((b - a).never_negative()) return node->op == Op::max ? b : a;
  }
  if (node->op == Op::div && right > 0) {
    // Multiples of the divisor come out of a floored quotient: (H - 1) / 2 + 1 is (H + 1) / 2.
    Polynomial whole;
    Polynomial rest;
    for (const auto& [product, coefficient] : a.terms_) {
      const bool splits = product.empty() || coefficient % *right == 0;
      const std::int64_t quotient =
          splits ? integer_arithmetic(Op::div, i64, coefficient, *right) : 0;
      whole.add(product, quotient);
      rest.add(product,
               splits ? integer_arithmetic(Op::mod, i64, coefficient, *right) : coefficient);
    }
    return rest.constant() ? whole
                           : whole + atom(make(Op::div, i64, {rest.to_expr(), b.to_expr()}));
  }
  std::vector<Expr> normal;
  for (const Polynomial& operand : operands) normal.push_back(operand.to_expr());
  return atom(make(node->op, i64, std::move(normal)));
}

void Polynomial::add(const Product& product, std::int64_t coefficient) {
  std::int64_t& total = terms_[product];
  total = integer_arithmetic(Op::add, i64, total, coefficient);
  if (total == 0) terms_.erase(product);
}

Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial result = *this;
  for (const auto& [product, coefficient] : other.terms_) result.add(product, coefficient);
  return result;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial result;
  for (const auto& [left, a] : terms_) {
    for (const auto& [right, b] : other.terms_) {
      Product product(left.size() + right.size());
      std::ranges::merge(left, right, product.begin(), by_hash);
      result.add(product, integer_arithmetic(Op::mul, i64, a, b));
    }
  }
  return result;
}

std::optional<std::int64_t> Polynomial::constant() const {
  if (terms_.empty()) return 0;
  if (!terms_.begin()->first.empty()) return std::nullopt;
  return terms_.begin()->second;
}

bool Polynomial::never_negative() const {
  return std::ranges::all_of(terms_, [](const auto& term) {
    return term.second > 0 &&
           std::ranges::all_of(term.first, [](const Expr& x) { return is_never_negative(x); });
  });
}

Polynomial Polynomial::coefficient_of(const Expr& atom) const {
  Polynomial result;
  for (const auto& [product, coefficient] : terms_) {
    Product rest = product;
    const auto factor = std::ranges::find(rest, atom);
    if (factor == rest.end()) continue;
    rest.erase(factor);
    result.add(rest, coefficient);
  }
  return result;
}

std::optional<Polynomial> Polynomial::divided_by(const Polynomial& divisor) const {
  if (*this == divisor && !terms_.empty()) return 1;
  if (divisor.terms_.size() != 1) return std::nullopt;
  const auto& [factors, number] = *divisor.terms_.begin();
  Polynomial multiple = *this;
  for (const Expr& factor : factors) multiple = multiple.coefficient_of(factor);
  Polynomial quotient;
  for (const auto& [product, coefficient] : multiple.terms_) {
    quotient.add(product, integer_arithmetic(Op::div, i64, coefficient, number));
  }
  if (quotient * divisor != *this) return std::nullopt;
  return quotient;
}

Expr Polynomial::to_expr() const {
  // N - i reads better than -1 * i + N.
  std::vector<std::pair<Product, std::int64_t>> terms(terms_.begin(), terms_.end());
  const auto positive = std::ranges::find_if(terms, [](auto& term) { return term.second > 0; });
  if (positive != terms.end()) std::rotate(terms.begin(), positive, positive + 1);
  Expr total;
  for (const auto& [product, coefficient] : terms) {
    const bool subtracts =
        total && coefficient < 0 && coefficient != std::numeric_limits<std::int64_t>::min();
    const std::int64_t factor = subtracts ? -coefficient : coefficient;
    Expr term = factor == 1 && !product.empty() ? Expr() : integer(factor);
    for (const Expr& atom : product) term = term ? make(Op::mul, i64, {term, atom}) : atom;
    total = total ? make(subtracts ? Op::sub : Op::add, i64, {total, term}) : term;
  }
  return total ? total : integer(0);
}

}  // namespace kiln::ir
