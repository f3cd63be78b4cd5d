#include "dsl/gradient/scores.h"

#include <numbers>

namespace kiln::gradient {
namespace {

// What a value is, whatever it has been named.
Expr behind(const Graph& graph, Expr value) {
  while (value->op == Op::read && graph.stages[number_of(value)].kind == Kind::map)
    value = graph.definition(value);
  return value;
}

// A maximum, perhaps with a constant in place of an infinite one.
bool is_maximum(const Graph& graph, const Expr& named) {
  const Expr value = behind(graph, named);
  if (value->op == Op::read) return graph.stages[number_of(value)].is(ir::ReductionKind::max);
  return value->op == Op::where && (as_real(value[1]) || as_real(value[2])) &&
         is_maximum(graph, value[as_real(value[1]) ? 2 : 1]);
}

Expr flushed(const Graph& graph, const Expr& weight) {
  if ((weight->op != Op::exp && weight->op != Op::exp2) || weight->type != f32) return {};
  const Expr difference = behind(graph, weight[0]);
  if (difference->op != Op::sub || !is_maximum(graph, difference[1])) return {};
  const Expr least = constant(-101 * (weight->op == Op::exp ? std::numbers::ln2 : 1), f32);
  return where(apply(Op::less, weight[0], least), constant(0, f32),
               apply(weight->op, apply(Op::max, weight[0], least)));
}

}  // namespace

void make_scores_reproducible(Graph& graph) {
  std::vector<bool> is_magnified(graph.size());
  for (int number = graph.size() - 1; number >= 0; --number) {
    Stage& stage = graph.stages[number];
    if (!stage.pairwise) continue;
    if (is_magnified[number] && stage.is(ir::ReductionKind::sum))
      stage.reduction = ir::ReductionKind::reproducible_sum;
    if (!is_magnified[number] && !contains(stage.value, Op::exp) &&
        !contains(stage.value, Op::exp2))
      continue;
    for (const int source : graph.sources(number)) is_magnified[source] = true;
  }
}

void flush_tiny_weights(Graph& graph, int first) {
  for (int number = first; number < graph.size(); ++number) {
    Stage& stage = graph.stages[number];
    if (stage.pairwise && stage.kind == Kind::map)
      stage.value = rewrite(stage.value, [&](const Expr& node) { return flushed(graph, node); });
  }
}

}  // namespace kiln::gradient
