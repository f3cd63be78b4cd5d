#include "graph/masks.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/combiners.h"
#include "graph/conditions.h"
#include "graph/guards.h"
#include "graph/unit_axes.h"
#include "ir/algebra/simplify.h"
#include "support/types.h"

namespace kiln::graph {
namespace {

// The bounds of a shorter loop cost more than the terms that they skip.
constexpr std::int64_t kShortestTrimmed = 12;
// How many operations may stand between a term and its mask.
constexpr int kDeepestMask = 16;

using Conditions = std::vector<Expr>;

Conditions joined(Conditions a, const Conditions& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

// The `x` of `x != -inf`, or nothing.
Expr tested_score(const Expr& condition) {
  const bool tests = condition->op == Op::not_equal && as_real(condition[1]) == kMinusInfinity;
  return tests ? condition[0] : Expr();
}

// Which NaNs may be left out with the terms that a mask rules out.
enum class Skips : std::uint8_t {
  nothing,
  /// In a sum: a factor that is 0, times one that is not finite.
  products,
  /// In an online softmax: an added -inf, plus a score that is NaN or +inf.
  scores,
};

// Conditions such that, where any of them is false, `expr` is `neutral`, or a NaN that it `skips`.
Conditions masks_of(const Graph& graph, const Expr& expr, double neutral, Skips skips,
                    int depth = 0) {
  if (depth > kDeepestMask) return {};
  const auto being = [&](double value, const Expr& part) {
    return masks_of(graph, part, value, skips, depth + 1);
  };
  const auto of = [&](const Expr& part) { return being(neutral, part); };
  const auto is_scale = [](const Expr& e) { return as_real(e) > 0 && std::isfinite(*as_real(e)); };
  const bool skips_sums = skips == Skips::scores && std::isinf(neutral);
  switch (expr->op) {
    case Op::where:
      for (const int side : {1, 2}) {
        if (constant_value(graph, expr[3 - side]) != neutral) continue;
        const Conditions tests = conjuncts(side == 1 ? expr[0] : opposite(expr[0]));
        Conditions masks = joined(tests, of(expr[side]));
        for (const Expr& test : tests) {
          if (const Expr score = tested_score(test))
            masks = joined(std::move(masks), being(kMinusInfinity, score));
        }
        return masks;
      }
      return {};
    case Op::logical_and: return neutral == 0 ? conjuncts(expr) : Conditions();
    case Op::cast:
      // A comparison that is cast to a number is no `where`: 0 times NaN must stay NaN.
      if (expr[0]->type == boolean) return {};
      return neutral == 0 || (is_float(expr->type) && is_float(expr[0]->type)) ? of(expr[0])
                                                                               : Conditions();
    case Op::add: return skips_sums ? joined(of(expr[0]), of(expr[1])) : Conditions();
    case Op::sub: return skips_sums ? joined(of(expr[0]), being(-neutral, expr[1])) : Conditions();
    case Op::mul:
      if (neutral == 0 && skips == Skips::products) return joined(of(expr[0]), of(expr[1]));
      if (std::isinf(neutral) && is_scale(expr[0])) return of(expr[1]);
      [[fallthrough]];
    case Op::div:
      return (neutral == 0 || std::isinf(neutral)) && is_scale(expr[1]) ? of(expr[0])
                                                                        : Conditions();
    case Op::read: {
      const int tensor = static_cast<int>(expr->value);
      if (graph.is_input(tensor) || !graph.stages[graph.tensors[tensor].producer].is_in_order())
        return {};
      Conditions inner = of(graph.value_of(tensor));
      std::erase_if(inner,
                    [](const Expr& condition) { return contains(condition, Op::accumulator); });
      std::ranges::transform(inner, inner.begin(), ir::substituting(expr->operands));
      return inner;
    }
    default: return {};
  }
}

bool is_running_max(const Graph& graph, const Stage& stage) {
  if (!stage.is_live() || !merges_by(Op::max, stage.reduction, 0)) return false;
  const int number = stage.results[0].tensor;
  return std::any_of(graph.stages.begin() + number, graph.stages.end(),
                     [&](const Stage& sum) { return sum.is_live() && sum.running_max == number; });
}

Conditions masks_of_component(const Graph& graph, const Stage& stage, int n) {
  const Component& component = stage.reduction.components[n];
  if (!component.repair) {
    const auto neutral = constant_value(graph, component.initial);
    if (!neutral) return {};
    const Skips skips = merges_by(Op::add, stage.reduction, n) ? Skips::products
                        : is_running_max(graph, stage)         ? Skips::scores
                                                               : Skips::nothing;
    return masks_of(graph, component.element, *neutral, skips);
  }
  // Its terms are 0 where those of its maximum are -inf.
  const Expr maximum = find_all(Op::previous, {&component.repair, 1}).at(0)[0];
  std::vector<Expr> position = maximum->operands;
  position.push_back(ir::index(stage.rank()));
  Conditions masks = masks_of_component(graph, graph.stages[stage.running_max], 0);
  std::ranges::transform(masks, masks.begin(), ir::substituting(position));
  return masks;
}

Conditions comparisons_of_component(const Graph& graph, const Stage& stage, int n) {
  const Conditions masks = masks_of_component(graph, stage, n);
  if (masks.empty()) return {};
  const ir::Facts facts = facts_of(stage.axes);
  Conditions comparisons;
  for (auto mask = masks.begin(); mask != masks.end(); ++mask) {
    if (std::find(masks.begin(), mask, *mask) != mask) continue;
    for (const Expr& comparison : implied_comparisons(graph, *mask, facts)) {
      if (std::ranges::count(comparisons, comparison) == 0) comparisons.push_back(comparison);
    }
  }
  return comparisons;
}

bool is_modest(const Expr& expr) {
  const auto [low, high] = ir::rough_range(expr);
  return low >= -0x1p48 && high <= 0x1p48;
}

// For a side of a comparison that is a loaded i64 plus indices, and so might wrap: one that cannot,
// and that passes wherever the side does, if the other is modest. Or else nothing.
Expr without_wrapping(const Expr& side, bool is_lower) {
  const ir::Affine sum(side);
  const auto loaded = std::ranges::find_if(sum.terms, [](auto& t) { return !is_modest(t.atom); });
  if (loaded == sum.terms.end() || loaded->factor != 1) return {};
  const Expr& value = loaded->atom;
  const Expr rest = side - value;
  if (rest->last_index < 0 || !is_modest(rest)) return {};
  constexpr std::int64_t kFar = std::int64_t{1} << 52;
  constexpr std::int64_t kMayWrap = std::int64_t{1} << 62;
  const Expr may_wrap =
      is_lower ? less(ir::integer(kMayWrap), value) : less(value, ir::integer(-kMayWrap));
  return rest + where(may_wrap, ir::integer(is_lower ? -kFar : kFar),
                      max(min(value, ir::integer(kFar)), ir::integer(-kFar)));
}

// Narrows `range` to where `a <= b - gap` can hold.
void narrow(ir::Range& range, int axis, const Expr& extent, const Expr& a, const Expr& b, int gap) {
  const Expr index = ir::index(axis);
  if (is_exact(a) && is_exact(b)) {
    const std::int64_t factor = ir::Affine(b - a).factor_of(index);
    const Expr rest = b - a - gap - index * factor;
    if (factor == 0 || uses(rest, axis)) return;
    if (factor > 0) range.begin = max(range.begin, ceil_div(rest * -1, factor));
    if (factor < 0) range.end = min(range.end, rest / -factor + 1);
    return;
  }
  if (const Expr low = is_modest(b) ? without_wrapping(a, true) : Expr())
    return narrow(range, axis, extent, low, b, gap);
  if (const Expr high = is_modest(a) ? without_wrapping(b, false) : Expr())
    return narrow(range, axis, extent, a, high, gap);
  // Loaded i64 values can be anything, so nothing is added to one before it is clamped.
  if (b == index && !uses(a, axis)) range.begin = max(range.begin, min(a, extent) + gap);
  if (a == index && !uses(b, axis)) range.end = min(range.end, min(b, extent) + (1 - gap));
}

}  // namespace

std::vector<Expr> masks_of_score(const Graph& graph, const Expr& score) {
  return masks_of(graph, score, kMinusInfinity, Skips::nothing);
}

std::vector<Expr> masks_of_terms(const Graph& graph, const Stage& stage) {
  return masks_of_component(graph, stage, 0);
}

std::vector<Expr> comparisons_of_terms(const Graph& graph, const Stage& stage) {
  return comparisons_of_component(graph, stage, 0);
}

bool are_among(std::span<const Expr> conditions, std::span<const Expr> masks, const Stage& stage) {
  const ir::Facts facts = facts_of(stage.axes);
  const auto normal = [&](const Expr& e) { return simplify(at_origin(stage, e), facts); };
  return std::ranges::all_of(conditions, [&](const Expr& condition) {
    const Expr wanted = normal(condition);
    return is_true(wanted) || std::ranges::find(masks, wanted, normal) != masks.end();
  });
}

Graph drop_implied_masks(Graph graph) {
  for (Stage& stage : graph.stages) {
    auto shorten = ir::replacing(Op::logical_and, [&](const Expr& both) {
      const Expr score = tested_score(both[1]);
      const bool implies = score && is_safe(score, graph, facts_of(stage.axes)) &&
                           are_among(conjuncts(both[0]), masks_of_score(graph, score), stage);
      return implies ? both[1] : Expr();
    });
    // The facts of a reduced axis hold only for the terms.
    for (Component& component : stage.reduction.components)
      component.element = shorten(component.element);
    if (!stage.has_reduction()) stage.rewrite(std::ref(shorten));
  }
  return graph;
}

ir::Range unmasked_range(const Graph& graph, int number, int axis,
                         const std::function<bool(int)>& is_available) {
  const Stage& stage = graph.stages[number];
  const Expr& extent = stage.axes[axis].extent;
  ir::Range range{ir::integer(0), extent};
  if (stage.reduction.ordered || as_integer(extent).value_or(kShortestTrimmed) < kShortestTrimmed)
    return range;

  Conditions masks = comparisons_of_component(graph, stage, 0);
  for (int n = 1; n < std::ssize(stage.reduction.components); ++n) {
    const Conditions others = comparisons_of_component(graph, stage, n);
    std::erase_if(
        masks, [&](const Expr& mask) { return std::ranges::find(others, mask) == others.end(); });
  }

  const ir::Facts facts = facts_of(std::span(stage.axes).first(stage.rank()));
  for (const Expr& mask : masks) {
    if (!is_safe(mask, graph, facts)) continue;
    if (!std::ranges::all_of(reads_in({&mask, 1}), [&](auto& read) {
          return is_available(static_cast<int>(read->value));
        }))
      continue;
    bool on_other_reduced_axis = false;
    for (int other = stage.rank(); other < stage.axis_count(); ++other)
      on_other_reduced_axis |= other != axis && uses(mask, other);
    if (on_other_reduced_axis) continue;
    narrow(range, axis, extent, mask[0], mask[1], mask->op == Op::less ? 1 : 0);
    if (mask->op == Op::equal) narrow(range, axis, extent, mask[1], mask[0], 0);
  }
  return {simplify(min(range.begin, extent), facts),
          simplify(max(range.end, ir::integer(0)), facts)};
}

}  // namespace kiln::graph
