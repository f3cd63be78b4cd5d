#include "graph/early_exit.h"

#include <algorithm>

#include "graph/combiners.h"
#include "ir/algebra/build.h"
#include "ir/freezing.h"
#include "support/types.h"

namespace kiln::graph {
namespace {

Expr have_same_bits(const Expr& a, const Expr& b) {
  if (a == b) return ir::truth(true);
  const auto bits = [](const Expr& value) {
    if (value->type == boolean) return cast(i32, value);
    return is_float(value->type) ? ir::make(Op::bitcast, value->type == f64 ? i64 : i32, {value})
                                 : value;
  };
  return equal(bits(a), bits(b));
}

}  // namespace

Expr exit_condition(const Reduction& reduction, int index) {
  if (!reduction.ordered || !reduction.sequential) return {};
  std::vector<Expr> states;
  std::vector<Expr> steps;
  for (const Component& component : reduction.components) {
    // A term that is skipped could not fail, and a sum's step may be fused with its term.
    if (contains(component.element, Op::require) ||
        is_sum(reduction, static_cast<int>(steps.size())))
      return {};
    states.push_back(earlier(static_cast<int>(states.size()), component.step->type));
    steps.push_back(component.step);
  }
  const auto varies = [&](const Expr& node) {
    return node->op == Op::state && node->value % 2 == 1 &&
           uses(reduction.components[node->value / 2].element, index);
  };
  if (Expr frozen = ir::freezing_condition(states, steps, varies)) return frozen;

  // With the same element each time, a step that changes nothing is followed by others like it.
  if (std::ranges::any_of(find_all(Op::state, steps), varies)) return {};
  Expr is_fixed = ir::truth(true);
  for (std::size_t n = 0; n < states.size(); ++n)
    is_fixed = both(is_fixed, have_same_bits(steps[n], states[n]));
  return is_fixed;
}

}  // namespace kiln::graph
