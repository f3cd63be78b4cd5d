#include "planner/pairs.h"

#include <algorithm>

#include "graph/combiners.h"
#include "ir/algebra/build.h"
#include "ir/algebra/simplify.h"

namespace kiln::planner {
namespace {

// An axis that is known to be shorter would gain little, and be mostly its odd end.
constexpr std::int64_t kFewestTerms = 8;

// A pair is cheap to make if it is made once for many products, or is neighbours in memory.
bool is_cheap_to_pair(const Stage& stage, const Expr& factor) {
  const int last = stage.axis_count() - 1;
  if (!uses(factor, last)) return false;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (!uses(factor, axis) && as_integer(stage.axes[axis].extent) != 1) return true;
  }
  return factor->op == Op::cast && factor[0]->op == Op::read &&
         slope(factor[0]->operands.back(), last) == ir::integer(1);
}

bool fits(const Expr& factor, DType type) { return ir::rough_range(factor).fits(type); }

bool can_pair(const Stage& stage, int n, int terms) {
  const Component& component = stage.reduction.components[n];
  const Expr& term = component.element;
  if (term->op != Op::mul || term->type != i32 || !graph::merges_by(Op::add, stage.reduction, n))
    return false;
  const auto is_suited = [&](const Expr& factor) {
    return (terms == 2 ? fits(factor, i16) : fits(factor, i8) || fits(factor, u8)) &&
           is_cheap_to_pair(stage, factor);
  };
  // A run of a wide sum must not overflow, though each of its steps now takes several terms.
  const auto [low, high] = ir::rough_range(term);
  const auto run = static_cast<double>(terms * graph::kRunLength);
  return std::ranges::all_of(term->operands, is_suited) &&
         (component.merge->type == i32 || ir::RoughRange{run * low, run * high}.fits(i32));
}

bool is_worth_pairing(const Stage& stage, int terms) {
  if (!stage.is_live() || stage.axis_count() == stage.rank() ||
      as_integer(stage.axes.back().extent).value_or(kFewestTerms) < kFewestTerms)
    return false;
  for (int n = 0; n < std::ssize(stage.reduction.components); ++n) {
    if (!can_pair(stage, n, terms)) return false;
  }
  return true;
}

// The factor at `terms` neighbouring places along the last axis, with zeros past its end.
Expr pair_of(const Stage& stage, const Expr& factor, int terms) {
  const int axis = stage.axis_count() - 1;
  std::vector<Expr> parts;
  for (int n = 0; n < terms; ++n) {
    const Expr place = ir::index(axis) * terms + n;
    const Expr part = substitute(factor, axis, place);
    parts.push_back(
        n == 0 ? part : where(less(place, stage.axes[axis].extent), part, ir::integer(0, i32)));
  }
  return ir::make(Op::pack_lanes, i32, parts);
}

Expr dot_of_bytes(const Stage& stage, Expr a, Expr b) {
  const auto dot = [](const Expr& unsigned_bytes, const Expr& signed_bytes) {
    return ir::make(Op::dot, i32, {unsigned_bytes, signed_bytes}, 4);
  };
  if (fits(a, i8) && fits(b, u8)) std::swap(a, b);
  if (fits(a, u8) && fits(b, i8)) return dot(pair_of(stage, a, 4), pair_of(stage, b, 4));

  // The excess follows b. A tile has fewer vectors than rows, and they are most often along here.
  if (stage.rank() > 0 && !uses(b, stage.rank() - 1)) std::swap(a, b);
  const Expr top_bits = ir::integer(static_cast<std::int32_t>(0x80808080), i32);
  const Expr moved = ir::make(Op::bit_xor, i32, {pair_of(stage, a, 4), top_bits});
  const Expr kept = pair_of(stage, b, 4);
  const auto by_kept = [&](const Expr& other) {
    return fits(b, i8) ? dot(other, kept) : dot(kept, other);
  };
  return ir::make(Op::sub, i32, {by_kept(moved), by_kept(top_bits)});
}

}  // namespace

Graph pair_terms(Graph graph, const Machine& machine) {
  for (Stage& stage : graph.stages) {
    int terms = machine.dot_terms;
    while (terms > 1 && !is_worth_pairing(stage, terms)) terms /= 2;
    if (terms == 1) continue;
    for (Component& component : stage.reduction.components) {
      const Expr a = component.element[0];
      const Expr b = component.element[1];
      component.element =
          terms == 4 ? dot_of_bytes(stage, a, b)
                     : ir::make(Op::dot, i32, {pair_of(stage, a, 2), pair_of(stage, b, 2)}, 2);
    }
    stage.axes.back().extent = ir::simplify(ceil_div(stage.axes.back().extent, terms));
    stage.simplify();
  }
  return graph;
}

Expr excess_of(const Expr& term) {
  return term->op == Op::sub && term[1]->op == Op::dot ? term[1] : Expr();
}

Expr byte_product_in(const Expr& term) {
  const Expr product = excess_of(term) ? term[0] : term;
  return product->op == Op::dot && product->value == 4 ? product : Expr();
}

int terms_in(const Expr& operand) {
  const std::vector<Expr> pairs = find_all(Op::pack_lanes, {&operand, 1});
  return pairs.empty() ? 1 : static_cast<int>(pairs[0]->operands.size());
}

}  // namespace kiln::planner
