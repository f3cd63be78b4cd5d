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

// Whether it is exp(a - m) in f32, where m is a maximum.
bool is_weight(const Graph& graph, const Expr& value) {
  if ((value->op != Op::exp && value->op != Op::exp2) || value->type != f32) return false;
  const Expr difference = behind(graph, value[0]);
  return difference->op == Op::sub && is_maximum(graph, difference[1]);
}

Expr flushed(const Graph& graph, const Expr& weight) {
  if (!is_weight(graph, weight)) return {};
  // Both devices work in powers of two, and a weight need not pay for an exact change of base.
  const Expr power = weight->op == Op::exp ? weight[0] * std::numbers::log2e : weight[0];
  const Expr least = constant(-101, f32);
  return where(apply(Op::less, power, least), constant(0, f32),
               apply(Op::exp2, apply(Op::max, power, least)));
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

Expr by_reciprocals(Graph& graph, const Expr& value) {
  return rewrite(value, [&](const Expr& node) {
    if (node->op != Op::div || !is_weight(graph, behind(graph, node[0]))) return Expr();
    const Expr total = behind(graph, node[1]);
    if (total->op != Op::read) return Expr();
    const Stage& sum = graph.stages[number_of(total)];
    if (!sum.is(ir::ReductionKind::sum) || sum.pairwise) return Expr();
    if (graph.reciprocals.try_emplace(number_of(total), graph.size()).second) {
      graph.add_map({.name = sum.name + "_inverse", .place = sum.place, .keeping = Keeping::named},
                    sum.indices, constant(1, f32) / graph.read(number_of(total)));
    }
    return node[0] * graph.read(graph.reciprocals.at(number_of(total)), total->operands);
  });
}

void flush_tiny_weights(Graph& graph, int first) {
  for (int number = first; number < graph.size(); ++number) {
    Stage& stage = graph.stages[number];
    if (stage.pairwise && stage.kind == Kind::map)
      stage.value = rewrite(stage.value, [&](const Expr& node) { return flushed(graph, node); });
  }
}

}  // namespace kiln::gradient
