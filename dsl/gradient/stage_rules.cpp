#include "dsl/gradient/stage_rules.h"

#include <algorithm>
#include <limits>

#include "dsl/gradient/custom_reduce.h"
#include "dsl/gradient/solve.h"
#include "dsl/gradient/split.h"
#include "support/types.h"

namespace kiln::gradient {
namespace {

using ir::ReductionKind;
using ir::ScatterKind;

// How many definitions and operations are looked through for a window and its padding.
constexpr int kDeepestElement = 8;

Expr equal(const Expr& a, const Expr& b) { return apply(Op::equal, a, b); }
Expr either(const Expr& a, const Expr& b) { return apply(Op::logical_or, a, b); }

// Equal, or both NaN.
Expr same(Expr a, Expr b) {
  a = cast(arithmetic_type(a->type), a);
  b = cast(a->type, b);
  return either(equal(a, b),
                apply(Op::logical_and, apply(Op::not_equal, a, a), apply(Op::not_equal, b, b)));
}

// What is reduced, with its pieces put together again.
Expr whole_element(const Graph& graph, const Expr& element, int depth = 0) {
  return rewrite(element, [&](const Expr& node) {
    if (node->op != Op::read || depth == kDeepestElement) return Expr();
    const Stage& piece = graph.stages[number_of(node)];
    const bool is_piece = piece.kind == Kind::map && piece.keeping == Keeping::element;
    return is_piece ? whole_element(graph, graph.definition(node), depth + 1) : Expr();
  });
}

// The condition on positions under which a value is not `filler`, as the padding of an image is.
Expr is_not_padding(const Graph& graph, const Expr& value, double filler, int depth = 0) {
  const auto inside = [&](const Expr& part) {
    return is_not_padding(graph, part, filler, depth + 1);
  };
  if (depth == kDeepestElement) return ir::truth(true);
  if (value->op == Op::cast) return inside(value[0]);
  if (value->op == Op::read && graph.stages[number_of(value)].kind == Kind::map) {
    return inside(graph.definition(value));
  }
  if (value->op != Op::where || contains(value[0], Op::read)) return ir::truth(true);
  if (as_real(value[2]) == filler) return all_of(restricted({value[0]}, inside(value[1])));
  if (as_real(value[1]) != filler) return ir::truth(true);
  return all_of(restricted({opposite(value[0])}, inside(value[2])));
}

bool slides(const Graph& graph, const Stage& stage) {
  return std::ranges::any_of(reads_in({whole_element(graph, stage.value)}), [&](const Expr& read) {
    return std::ranges::any_of(read->operands, [&](const Expr& part) {
      return uses(part, stage.bound) && uses(part, stage.indices) && ir::is_linear(part);
    });
  });
}

// Padding comes first only in a window that is all infinite. Its first real element then wins.
Expr past_padding(Graph& graph, const Stage& stage, const Expr& first, const Stage& like) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double filler = stage.is(ReductionKind::max) ? -kInfinity : kInfinity;
  const Expr is_real = is_not_padding(graph, stage.value, filler);
  if (!uses(is_real, stage.bound)) return first;
  const Expr first_real =
      graph.add_reduction(like, ReductionKind::argmax, stage.bound, cast(i32, is_real));
  return graph.add_map(like, indices_in({first}), apply(Op::max, first, first_real));
}

// Equal extremes of an axis share the gradient. In a window the first takes it all, as in pooling.
Masked of_extreme(Graph& graph, int number, const Masked& gradient, const Stage& like) {
  const Stage& stage = graph.stages[number];
  const ReductionKind find =
      stage.is(ReductionKind::max) ? ReductionKind::argmax : ReductionKind::argmin;
  Expr counted;
  for (const int index : stage.bound) {
    counted = counted ? counted * graph.extent(index) + ir::index(index) : ir::index(index);
  }
  // Values alone would not do: an element that is computed again may round differently.
  const Expr first = graph.add_reduction(like, find, stage.bound, stage.value);
  if (slides(graph, stage)) {
    const Expr is_first = equal(counted, past_padding(graph, stage, first, like));
    return {restricted(gradient.mask, is_first), gradient.value};
  }
  const Expr wins = either(equal(counted, first), equal(stage.value, graph.read(number)));
  const Expr count =
      graph.add_reduction(like, ReductionKind::sum, stage.bound, cast(stage.type, wins));
  return {restricted(gradient.mask, wins), gradient.value / count};
}

// The product of all the other elements, with no division by 0. If just one of the others is 0, it
// stays in the formula, so that second derivatives are right too.
Expr product_of_others(Graph& graph, const Stage& stage, const Stage& like) {
  const Expr& element = stage.value;
  const Expr zero = constant(0, stage.type);
  const Expr one = constant(1, stage.type);
  const Expr is_zero = equal(element, zero);
  const auto of_others = [&](ReductionKind reduction, const Expr& own) {
    const Expr all = graph.add_reduction(like, reduction, stage.bound, own);
    return reduction == ReductionKind::prod ? all / own : all - own;
  };
  const Expr product = of_others(ReductionKind::prod, where(is_zero, one, element));
  const Expr zeros = of_others(ReductionKind::sum, cast(i64, is_zero));
  const Expr that_zero = of_others(ReductionKind::sum, where(is_zero, element, zero));
  return where(equal(zeros, ir::integer(0)), product,
               where(equal(zeros, ir::integer(1)), product * that_zero, zero));
}

// The same sum, from the other end.
Expr of_cumsum(Graph& graph, const Stage& stage, const Expr& gradient, const Stage& like) {
  const int axis = stage.bound[0];
  const Substitution mirror = {
      {axis, normalised(graph.extent(axis) - ir::integer(1) - ir::index(axis))}};
  return substitute(
      graph.add_reduction(like, ReductionKind::cumsum, stage.bound, substitute(gradient, mirror)),
      mirror);
}

// An element of a cumulative sum counts if the mask holds at its own position or at a later one.
Mask reached_by_cumsum(Graph& graph, const Stage& stage, const Mask& mask, const Stage& like) {
  if (!uses(all_of(mask), stage.bound)) return mask;
  const Expr count = of_cumsum(graph, stage, cast(i64, all_of(mask)), like);
  return {apply(Op::less, ir::integer(0), count)};
}

std::vector<Seed> of_scatter(Graph& graph, int number, const Masked& masked, const Stage& like) {
  const Stage& stage = graph.stages[number];
  const Expr& gradient = masked.value;
  const Expr base = graph.read(stage.base, position_of(stage.indices));
  const Expr zero = constant(0, gradient->type);
  const Substitution written = substitution(stage.indices, stage.position);
  const auto scatter = [&](ScatterKind kind, const Expr& onto, const Expr& value) {
    const Expr result = graph.add_scatter(like, kind, onto, stage.bound, stage.position, value);
    return graph.read(number_of(result), position_of(stage.indices));
  };
  const auto seeds = [&](Masked of_base, Masked of_value) {
    of_base.mask = restricted(masked.mask, all_of(of_base.mask));
    of_value.mask = restricted(substitute(masked.mask, written), all_of(of_value.mask));
    return std::vector<Seed>{{stage.indices, base, of_base}, {stage.bound, stage.value, of_value}};
  };
  const Masked gathered{{}, substitute(gradient, written)};
  if (stage.scatter == ScatterKind::add) return seeds({{}, gradient}, gathered);
  if (stage.scatter == ScatterKind::assign && is_injective(stage)) {
    return seeds({{}, scatter(ScatterKind::assign, gradient, zero)}, gathered);
  }

  // All that have the winning value share its gradient.
  const Expr result = graph.read(number);
  const Expr wins = same(stage.value, substitute(result, written));
  const Expr winners =
      scatter(ScatterKind::add, graph.add_map(like, stage.indices, zero), cast(zero->type, wins));
  Expr stays = equal(winners, zero);
  if (stage.scatter != ScatterKind::assign) stays = either(stays, same(base, result));
  const Expr share = gradient / (winners + cast(zero->type, stays));
  return seeds({{stays}, share}, {{wins}, substitute(share, written)});
}

}  // namespace

std::vector<Seed> seeds_inside(Graph& graph, int number, const Masked& gradient,
                               const Stage& like) {
  const Stage& stage = graph.stages[number];
  if (stage.kind == Kind::scatter) return of_scatter(graph, number, gradient, like);
  if (stage.kind == Kind::custom_reduce)
    return seeds_inside_custom_reduce(graph, number, gradient.value, like);
  Masked own = gradient;
  if (stage.is(ReductionKind::max) || stage.is(ReductionKind::min)) {
    own = of_extreme(graph, number, gradient, like);
  } else if (stage.is(ReductionKind::prod)) {
    own.value = own.value * product_of_others(graph, stage, like);
  } else if (stage.is(ReductionKind::cumsum)) {
    own = {reached_by_cumsum(graph, stage, own.mask, like),
           of_cumsum(graph, stage, own.value, like)};
  }
  return {{stage.scope(), stage.value, own}};
}

}  // namespace kiln::gradient
