#include "ir/algebra/simplify.h"

#include <algorithm>

#include <numeric>

namespace kiln::ir {
namespace {

struct Division {
  Expr quotient;
  Expr remainder;
};

// sum == divisor * multiples + rest
struct Separated {
  Affine multiples;
  Affine rest;
};

Separated separate(const Affine& sum, std::int64_t divisor) {
  Separated parts;
  for (const auto& [atom, factor] : sum.terms) {
    if (factor % divisor == 0) {
      parts.multiples.add(atom, factor / divisor);
    } else {
      parts.rest.add(atom, factor);
    }
  }
  parts.multiples.constant = floor_div(sum.constant, divisor);
  parts.rest.constant = sum.constant - parts.multiples.constant * divisor;
  return parts;
}

// The division, if what is left after the multiples of the divisor cannot cross a multiple.
std::optional<Division> divide_exactly(const Affine& sum, std::int64_t divisor,
                                       const Facts& facts) {
  const auto [multiples, rest_terms] = separate(sum, divisor);
  const Expr rest = rest_terms.expr();
  const auto low = facts.lower(rest);
  if (!low) return std::nullopt;
  const std::int64_t carry = floor_div(*low, divisor);
  if (!facts.proves(less(rest - carry * divisor, integer(divisor)))) return std::nullopt;
  return Division{multiples.expr() + carry, rest - carry * divisor};
}

Division divide(const Expr& dividend, std::int64_t divisor, const Facts& facts) {
  const Affine sum(dividend);
  if (auto exact = divide_exactly(sum, divisor, facts)) return *exact;

  // (g * u + r) / (g * m) is u / m for r below g: the lanes of an aligned vector divide alike.
  const auto [multiples, rest] = separate(sum, divisor);
  for (const auto& term : rest.terms) {
    const std::int64_t common = std::gcd(term.factor, divisor);
    if (common == 1) continue;
    if (const auto fine = divide_exactly(rest, common, facts)) {
      const Division coarse = divide(fine->quotient, divisor / common, facts);
      return {multiples.expr() + coarse.quotient, coarse.remainder * common + fine->remainder};
    }
  }
  return {multiples.expr() + rest.expr() / divisor, rest.expr() % divisor};
}

// A periodic index is at most one period away from where it started.
std::optional<Division> divide_by_size(const Expr& dividend, const Expr& divisor,
                                       const Facts& facts) {
  for (const std::int64_t periods : {0, 1, -1}) {
    const Expr rest = dividend - divisor * periods;
    if (facts.proves(both(less_equal(integer(0), rest), less(rest, divisor)))) {
      return Division{integer(periods), rest};
    }
  }
  return std::nullopt;
}

Expr simplify_division(const Expr& expr, const Facts& facts) {
  if (!is_exact(expr[0]) || !is_exact(expr[1])) return {};
  std::optional<Division> division;
  if (const auto divisor = as_integer(expr[1])) {
    if (*divisor > 0) division = divide(expr[0], *divisor, facts);
  } else {
    division = divide_by_size(expr[0], expr[1], facts);
  }
  if (!division) return {};
  return expr->op == Op::div ? division->quotient : division->remainder;
}

// Minimum and maximum keep order, so max(x - 2, 0) is at most max(x, 0). The facts cannot show it,
// since they take one of the two at a time.
bool is_at_most_by_parts(const Expr& a, const Expr& b) {
  if (!is_exact(a) || !is_exact(b)) return false;
  const Affine gap(a - b);
  if (gap.terms.size() != 2) return gap.terms.empty() && gap.constant <= 0;
  const bool in_order = gap.terms[0].factor > 0;
  const auto& [low, plus] = gap.terms[in_order ? 0 : 1];
  const auto& [high, minus] = gap.terms[in_order ? 1 : 0];
  if (plus != 1 || minus != -1 || low->op != high->op || (low->op != Op::min && low->op != Op::max))
    return false;
  const auto holds = [&, low = low, high = high](int left, int right) {
    if (!is_exact(low[left]) || !is_exact(high[right])) return false;
    return as_integer(low[left] + gap.constant - high[right]).value_or(1) <= 0;
  };
  return (holds(0, 0) && holds(1, 1)) || (holds(0, 1) && holds(1, 0));
}

// A loaded i64 is beyond the facts, but not beyond a clamp that it has been through already.
bool is_at_most(const Expr& a, const Expr& b, const Facts& facts) {
  if (a->op == Op::min && (a[0] == b || a[1] == b)) return true;
  return is_at_most_by_parts(a, b) || facts.proves(less_equal(a, b));
}

// max(max(x, 0) - 1, 0) is max(x - 1, 0). Each stencil of a chain would otherwise add a clamp to
// the positions and the regions of all those before it.
Expr drop_inner_clamp(Op op, const Expr& inner, const Expr& limit) {
  if (!is_exact(inner) || !is_exact(limit)) return {};
  for (const auto& [atom, factor] : Affine(inner).terms) {
    if (atom->op != op || factor != 1 || !std::ranges::all_of(atom->operands, is_exact)) continue;
    const Expr shift = inner - atom;
    for (const int side : {0, 1}) {
      const std::optional<std::int64_t> gap = as_integer(atom[side] + shift - limit);
      if (gap && (op == Op::max ? *gap <= 0 : *gap >= 0))
        return build(op, i64, {atom[1 - side] + shift, limit});
    }
  }
  return {};
}

Expr apply_rules(const Expr& expr, const Facts& facts) {
  if (expr->operands.size() != 2 || expr[0]->type != i64) return {};
  const Expr& a = expr[0];
  const Expr& b = expr[1];
  switch (expr->op) {
    case Op::div:
    case Op::mod: return simplify_division(expr, facts);
    case Op::min:
    case Op::max:
      for (const int side : {0, 1}) {
        const Expr flat = drop_inner_clamp(expr->op, expr[side], expr[1 - side]);
        if (!flat) continue;
        const Expr simpler = apply_rules(flat, facts);
        return simpler ? simpler : flat;
      }
      if (is_at_most(a, b, facts)) return expr->op == Op::min ? a : b;
      if (is_at_most(b, a, facts)) return expr->op == Op::min ? b : a;
      return {};
    case Op::less:
    case Op::less_equal:
      if (facts.proves(expr)) return truth(true);
      return facts.proves(opposite(expr)) ? truth(false) : Expr();
    case Op::equal:
    case Op::not_equal:
      if (facts.proves(equal(a, b))) return truth(expr->op == Op::equal);
      if (facts.proves(build(Op::not_equal, boolean, {a, b}))) return truth(expr->op != Op::equal);
      return {};
    default: return {};
  }
}

}  // namespace

Rewriter simplifying(const Facts& facts) {
  return Rewriter([&facts](const Expr& expr) { return apply_rules(expr, facts); });
}

}  // namespace kiln::ir
