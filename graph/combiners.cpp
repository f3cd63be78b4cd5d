#include "graph/combiners.h"

#include <algorithm>
#include <limits>

#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::graph {
namespace {

using ir::ReductionKind;

Expr extreme(DType type, bool lowest) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (is_float(type)) return ir::real(lowest ? -kInfinity : kInfinity, type);
  return ir::integer(lowest ? lowest_integer(type) : highest_integer(type), type);
}

Expr joined(Op op, DType type) { return ir::make(op, type, {earlier(0, type), later(0, type)}); }

Reduced simple(Op op, const Expr& element, const Expr& initial) {
  const Expr step = joined(op, element->type);
  return {{{{element, initial, step, step}}}, accumulator(0, element->type)};
}

Reduced sum(const Expr& element) {
  if (element->type == i64 && element->op == Op::cast && !is_float(element[0]->type)) {
    const auto [low, high] = ir::rough_range(element);
    if (ir::RoughRange{low * kRunLength, high * kRunLength}.fits(i32)) {
      const Component narrow{cast(i32, element[0]), ir::integer(0, i32), joined(Op::add, i32),
                             joined(Op::add, i64)};
      return {{{narrow}}, accumulator(0, i64)};
    }
  }
  return simple(Op::add, element, ir::number(0, element->type));
}

bool is_masked(const Expr& term) { return term->op == Op::where && as_real(term[2]) == 0.0; }

bool is_product(const Expr& term) {
  return term->op == Op::mul || (is_masked(term) && is_product(term[1]));
}

// Rounds alike whether or not a mask has been simplified away.
Expr add_product(const Expr& sum, const Expr& term) {
  if (is_masked(term)) return where(term[0], add_product(sum, term[1]), sum);
  return term->op == Op::mul ? multiply_add(term[0], term[1], sum) : sum + term;
}

// Whether its products fuse is settled here, by a mark on the addition, since inlining can turn
// other terms into products under some schedules only.
Reduced sum_in_order(const Expr& element) {
  const DType type = element->type;
  const Expr step = ir::make(Op::add, type, {earlier(0, type), later(0, type)},
                             is_product(element) ? ir::kFusedIfFast : 0);
  return {{.components = {{element, ir::number(0, type), step, step}},
           .ordered = true,
           .sequential = true},
          accumulator(0, type)};
}

// A cumulative sum cannot be blocked, so a long one is carried in f64.
Reduced cumulative_sum(const Expr& element, const Expr& extent) {
  const bool widen = element->type == f32 && ir::rough_range(extent).high > kRunLength;
  const DType type = widen ? f64 : element->type;
  Reduced reduced = simple(Op::add, cast(type, element), ir::number(0, type));
  reduced.value = cast(element->type, reduced.value);
  return reduced;
}

Reduced sorted(const Expr& key, bool gives_positions, const Expr& count) {
  const Expr last = later(0, key->type);
  return {{.components = {{key, ir::number(0, key->type), last, last}},
           .ordered = true,
           .sorting = Sorting{gives_positions, count}},
          accumulator(0, gives_positions ? i64 : key->type)};
}

// Positions start at 0, which is right if no element beats the initial value: all are then equal.
Reduced position_of_extreme(bool greatest, const Expr& element, const Expr& position,
                            const Expr& count) {
  const DType type = element->type;
  const DType position_type = ir::rough_range(count).fits(i32) ? i32 : i64;
  const auto beats = [&](const Expr& a, const Expr& b) {
    const Expr no_better = greatest ? less_equal(a, b) : less_equal(b, a);
    return both(opposite(no_better), is_float(type) ? equal(b, b) : ir::truth(true));
  };
  const Expr best = earlier(0, type);
  const Expr candidate = later(0, type);
  const Expr best_at = earlier(1, position_type);
  const Expr candidate_at = later(1, position_type);
  const Expr steps = beats(candidate, best);
  const Expr merges =
      either(steps, both(opposite(beats(best, candidate)), less(candidate_at, best_at)));

  Reduction reduction;
  reduction.components.push_back({element, extreme(type, greatest), where(steps, candidate, best),
                                  where(merges, candidate, best)});
  reduction.components.push_back({cast(position_type, position), ir::integer(0, position_type),
                                  where(steps, candidate_at, best_at),
                                  where(merges, candidate_at, best_at)});
  return {reduction, where(less(ir::integer(0), count), cast(i64, accumulator(1, position_type)),
                           ir::integer(-1))};
}

}  // namespace

Expr earlier(int component, DType type) {
  return ir::make(Op::state, type, {}, std::int64_t{2} * component);
}
Expr later(int component, DType type) {
  return ir::make(Op::state, type, {}, std::int64_t{2} * component + 1);
}
Expr accumulator(int component, DType type) {
  return ir::make(Op::accumulator, type, {}, component);
}

Expr combine(const Expr& combiner, std::span<const Expr> earlier, std::span<const Expr> later) {
  return ir::replacing(Op::state, [&](const Expr& state) {
    return (state->value % 2 == 0 ? earlier : later)[state->value / 2];
  })(combiner);
}

std::vector<Expr> after_step(const Reduction& reduction, std::span<const Expr> state,
                             std::span<const Expr> elements) {
  std::vector<Expr> next;
  for (int n = 0; n < std::ssize(reduction.components); ++n) {
    const Component& component = reduction.components[n];
    const Expr& term = component.element;
    // A term that is a product only at some positions would round in two ways.
    const bool fuses = is_float(term->type) && is_sum(reduction, n) &&
                       (term->op == Op::mul || (reduction.sequential && is_product(term)));
    next.push_back(fuses ? add_product(state[n], elements[n])
                         : combine(component.step, state, elements));
  }
  return next;
}

Reduced builtin_reduction(ReductionKind kind, const Expr& element, std::span<const Expr> axes,
                          std::span<const Expr> extents) {
  const DType type = element->type;
  switch (kind) {
    case ReductionKind::sum: return sum(element);
    case ReductionKind::reproducible_sum:
      return is_float(type) ? sum_in_order(element) : sum(element);
    case ReductionKind::cumsum: return cumulative_sum(element, extents[0]);
    case ReductionKind::prod: return simple(Op::mul, element, ir::number(1, type));
    case ReductionKind::max: return simple(Op::max, element, extreme(type, true));
    case ReductionKind::min: return simple(Op::min, element, extreme(type, false));
    case ReductionKind::any: return simple(Op::logical_or, element, ir::truth(false));
    case ReductionKind::all: return simple(Op::logical_and, element, ir::truth(true));
    case ReductionKind::sort:
    case ReductionKind::argsort: return sorted(element, gives_position(kind), extents.front());
    case ReductionKind::argmax:
    case ReductionKind::argmin: break;
  }
  Expr position = axes[0];
  Expr count = extents[0];
  for (std::size_t n = 1; n < axes.size(); ++n) {
    position = position * extents[n] + axes[n];
    count = count * extents[n];
  }
  return position_of_extreme(kind == ReductionKind::argmax, element, position, count);
}

Component joining(Op op, const Expr& element) {
  const DType type = element->type;
  const Expr step = joined(op, type);
  return {element, identity_of(op, type), step, step};
}

Expr identity_of(Op op, DType type) {
  return op == Op::add ? ir::number(-0.0, type) : extreme(type, op == Op::max);
}

bool merges_by(Op op, const Reduction& reduction, int n) {
  const Expr& merge = reduction.components[n].merge;
  return !reduction.ordered && merge->op == op && merge[0] == earlier(n, merge->type) &&
         merge[1] == later(n, merge->type);
}

bool is_sum(const Reduction& reduction, int n) {
  const Expr& step = reduction.components[n].step;
  return merges_by(Op::add, reduction, n) ||
         (step->op == Op::add && step->value == ir::kFusedIfFast);
}

bool depends_on_grouping(const Reduction& reduction) {
  const auto rounds = [&](const Component& component) {
    const Op op = component.merge->op;
    return is_float(component.merge->type) && (reduction.ordered || op == Op::add || op == Op::mul);
  };
  return !reduction.sequential && !reduction.sorting &&
         std::ranges::any_of(reduction.components, rounds);
}

Component renumbered(Component component, int first) {
  auto shift = ir::replacing(Op::state, [&](const Expr& state) {
    return ir::make(Op::state, state->type, {}, state->value + std::int64_t{2} * first);
  });
  component.step = shift(component.step);
  component.merge = shift(component.merge);
  return component;
}

Reduction with_identity(const Reduction& reduction) {
  Reduction lifted = reduction;
  const int count = static_cast<int>(reduction.components.size());
  const Expr started = earlier(count, boolean);
  const Expr present = later(count, boolean);
  for (int n = 0; n < count; ++n) {
    Component& component = lifted.components[n];
    const DType type = component.merge->type;
    component.initial = ir::number(0, type);
    component.merge =
        where(present, where(started, component.merge, later(n, type)), earlier(n, type));
    component.step = component.merge;
  }
  const Expr any = either(started, present);
  lifted.components.push_back({ir::truth(true), ir::truth(false), any, any});
  return lifted;
}

}  // namespace kiln::graph
