#include "schedules/planning/pairs.h"

#include <algorithm>

#include "schedules/algebra/build.h"
#include "schedules/algebra/simplify.h"
#include "schedules/graph/combiners.h"

namespace kiln::schedules {
namespace {

// An axis that is known to be shorter would gain little, and be mostly its odd end.
constexpr std::int64_t kFewestTerms = 8;

// A pair is cheap to make if it is made once for many products, or is two neighbours in memory.
bool is_cheap_to_pair(const Stage& stage, const Expr& factor) {
  const int last = stage.axis_count() - 1;
  if (!uses(factor, last) || !ir::rough_range(factor).fits(i16)) return false;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (!uses(factor, axis) && as_integer(stage.axes[axis].extent) != 1) return true;
  }
  return factor->op == Op::cast && factor[0]->op == Op::read &&
         slope(factor[0]->operands.back(), last) == ir::integer(1);
}

bool can_pair(const Stage& stage, int n) {
  const Component& component = stage.fold.components[n];
  const Expr& term = component.element;
  if (term->op != Op::mul || term->type != i32 || !merges_by(Op::add, stage.fold, n)) return false;
  // A run of a wide sum must not overflow, though each of its steps now takes two terms.
  const auto [low, high] = ir::rough_range(term);
  return component.merge->type == i32 ||
         ir::RoughRange{2 * kRunLength * low, 2 * kRunLength * high}.fits(i32);
}

bool is_worth_pairing(const Stage& stage) {
  if (!stage.is_live() || stage.axis_count() == stage.rank() ||
      as_integer(stage.axes.back().extent).value_or(kFewestTerms) < kFewestTerms)
    return false;
  for (int n = 0; n < std::ssize(stage.fold.components); ++n) {
    const auto is_cheap = [&](const Expr& factor) { return is_cheap_to_pair(stage, factor); };
    if (!can_pair(stage, n) ||
        !std::ranges::all_of(stage.fold.components[n].element->operands, is_cheap))
      return false;
  }
  return true;
}

}  // namespace

void pair_terms(Layout& layout) {
  const Machine& machine = layout.problem.machine;
  for (Stage& stage : layout.graph.stages) {
    if (machine.gpu || !machine.multiplies_pairs || !is_worth_pairing(stage)) continue;
    const int axis = stage.axis_count() - 1;
    const Expr terms = stage.axes[axis].extent;
    const Expr even = ir::index(axis) * 2;
    const auto pair_of = [&](const Expr& factor) {
      const Expr odd =
          where(less(even + 1, terms), substitute(factor, axis, even + 1), ir::integer(0, i32));
      return ir::make(Op::pair, i32, {substitute(factor, axis, even), odd});
    };
    for (Component& component : stage.fold.components) {
      const Expr term = component.element;
      component.element = ir::make(Op::dot, i32, {pair_of(term[0]), pair_of(term[1])});
    }
    stage.axes[axis].extent = ir::simplify(ceil_div(terms, 2));
    stage.simplify();
  }
}

}  // namespace kiln::schedules
