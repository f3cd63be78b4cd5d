#include "ir/algebra/affine.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "ir/program.h"
#include "ir/scalar.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

std::int64_t multiply_add(std::int64_t a, std::int64_t b, std::int64_t c) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b) +
                                   static_cast<std::uint64_t>(c));
}

auto rank(const Expr& atom) {
  return std::tuple(atom->last_index, atom->height, atom->hash, atom.get());
}

void collect(Affine& sum, const Expr& expr, std::int64_t factor) {
  if (expr->op == Op::constant) {
    sum.constant = multiply_add(expr->value, factor, sum.constant);
  } else if (expr->op == Op::add || expr->op == Op::sub) {
    collect(sum, expr[0], factor);
    collect(sum, expr[1], expr->op == Op::add ? factor : multiply_add(factor, -1, 0));
  } else if (expr->op == Op::neg) {
    collect(sum, expr[0], multiply_add(factor, -1, 0));
  } else if (expr->op == Op::mul && expr[1]->op == Op::constant) {
    collect(sum, expr[0], multiply_add(factor, expr[1]->value, 0));
  } else {
    sum.add(expr, factor);
  }
}

RoughRange hull(RoughRange a, RoughRange b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

RoughRange product(RoughRange a, RoughRange b) {
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

RoughRange wrapped_range(const Expr& expr) {
  const RoughRange range = rough_range(expr);
  const bool selects = expr->op == Op::min || expr->op == Op::max || expr->op == Op::where;
  return selects || range.fits(expr->type) ? range : whole_range(expr->type);
}

RoughRange binary_range(const Expr& expr, RoughRange a, RoughRange b) {
  const double magnitude = std::max(-a.low, a.high);
  switch (expr->op) {
    case Op::add: return {a.low + b.low, a.high + b.high};
    case Op::sub: return {a.low - b.high, a.high - b.low};
    case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::mod: return {std::min(b.low + 1, 0.0), std::max(b.high - 1, 0.0)};
    case Op::div: return {a.low >= 0 && b.low >= 0 ? 0 : -magnitude, magnitude};
    case Op::shift_right:
      if (const auto count = as_integer(expr[1]); count && is_wide_unsigned(expr->type)) {
        const DType type = expr->type;
        const std::int64_t most = integer_arithmetic(expr->op, type, highest_integer(type), *count);
        return {0, std::min(a.high, static_cast<double>(number_of(type, most)))};
      }
      return hull(a, {0, 0});
    case Op::bit_and:
      if (a.low < 0 && b.low < 0) return whole_range(expr->type);
      return {0, std::min(a.low >= 0 ? a.high : b.high, b.low >= 0 ? b.high : a.high)};
    default: break;
  }
  return product(a, b);
}

RoughRange unwrapped_range(const Expr& expr) {
  if (expr->op == Op::constant) {
    const auto value = static_cast<double>(number_of(expr->type, expr->value));
    return {value, value};
  }
  if (expr->op == Op::size || expr->op == Op::index) return {0, static_cast<double>(kMaxExtent)};
  switch (expr->op) {
    case Op::cast:
      return is_float(expr[0]->type) ? whole_range(expr->type) : wrapped_range(expr[0]);
    case Op::popcount: return {0, 64};
    case Op::where: return hull(wrapped_range(expr[1]), wrapped_range(expr[2]));
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div:
    case Op::mod:
    case Op::min:
    case Op::max:
    case Op::shift_right:
    case Op::bit_and: return binary_range(expr, wrapped_range(expr[0]), wrapped_range(expr[1]));
    default: return whole_range(expr->type);
  }
}

}  // namespace

Affine::Affine(const Expr& expr) { collect(*this, expr, 1); }

void Affine::add(const Affine& other, std::int64_t factor) {
  for (const Term& term : other.terms) add(term.atom, multiply_add(term.factor, factor, 0));
  constant = multiply_add(other.constant, factor, constant);
}

void Affine::add(const Expr& atom, std::int64_t factor) {
  auto place =
      std::ranges::find_if(terms, [&](auto& term) { return rank(term.atom) >= rank(atom); });
  if (place == terms.end() || place->atom != atom) place = terms.insert(place, {atom, 0});
  place->factor = multiply_add(factor, 1, place->factor);
  if (place->factor == 0) terms.erase(place);
}

std::int64_t Affine::factor_of(const Expr& atom) const {
  const auto term = std::ranges::find(terms, atom, &Term::atom);
  return term == terms.end() ? 0 : term->factor;
}

Expr Affine::expr() const {
  Expr sum;
  for (const auto& [atom, factor] : terms) {
    const Expr term = factor == 1 ? atom : make(Op::mul, i64, {atom, integer(factor)});
    sum = sum ? make(Op::add, i64, {sum, term}) : term;
  }
  if (!sum) return integer(constant);
  return constant == 0 ? sum : make(Op::add, i64, {sum, integer(constant)});
}

bool RoughRange::fits(DType type) const {
  // Doubles cannot tell the last few 64-bit values apart, so those count as too large.
  const RoughRange limit = whole_range(type);
  return low >= std::max(limit.low, -0x1p62) && high <= std::min(limit.high, 0x1p62);
}

RoughRange whole_range(DType type) {
  return {static_cast<double>(lowest_integer(type)), static_cast<double>(highest_number(type))};
}

RoughRange rough_range(const Expr& expr) {
  if (expr->operands.empty()) return unwrapped_range(expr);
  // Recent answers, without which a walk would go down every path of a graph with much sharing.
  constexpr std::size_t kRemembered = 4096;
  thread_local std::vector<std::pair<Expr, RoughRange>> recent(kRemembered);
  const std::size_t slot = expr->hash % kRemembered;
  if (recent[slot].first != expr) {
    RoughRange range = unwrapped_range(expr);
    // A small negative range would pass for that of a narrow type, though it wraps to huge values.
    if (is_wide_unsigned(expr->type) && !range.fits(expr->type)) range = whole_range(expr->type);
    recent[slot] = {expr, range};
  }
  return recent[slot].second;
}

bool is_exact(const Expr& expr) { return expr->type == i64 && rough_range(expr).fits(i64); }

}  // namespace kiln::ir
