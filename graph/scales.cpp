#include "graph/scales.h"

#include "graph/combiners.h"
#include "graph/guards.h"
#include "ir/algebra/simplify.h"
#include "support/types.h"

namespace kiln::graph {
namespace {

constexpr int kDeepestFactor = 4;

// A narrow integer as a float, with or without a zero point. Without its scale, anything larger
// could make a sum overflow that did not.
bool is_quantised(const Expr& expr) {
  if (expr->op != Op::cast || is_float(expr[0]->type)) return false;
  const auto [low, high] = ir::rough_range(expr[0]);
  return low >= -0x1p17 && high <= 0x1p17;
}

// The product without its scales, which go to `scales`.
Expr unscaled(const Expr& expr, const std::function<bool(const Expr&)>& is_scale,
              std::vector<Expr>& scales, int depth = 0) {
  if (expr->op != Op::mul || depth > kDeepestFactor) return expr;
  for (const int side : {0, 1}) {
    if (!is_quantised(expr[side]) || !is_scale(expr[1 - side])) continue;
    scales.push_back(expr[1 - side]);
    return expr[side];
  }
  const Expr left = unscaled(expr[0], is_scale, scales, depth + 1);
  return ir::build(Op::mul, expr->type, {left, unscaled(expr[1], is_scale, scales, depth + 1)});
}

void hoist_from(Stage& stage, const Graph& graph) {
  // The results are there even if the terms are not, so a scale must be safe to read without them.
  const ir::Facts facts = facts_of(std::span(stage.axes).first(stage.rank()));
  const auto is_scale = [&](const Expr& factor) {
    return factor->last_index < stage.rank() && is_safe(factor, graph, facts);
  };
  std::vector<Expr> scales;
  Expr& element = stage.reduction.components[0].element;
  element = unscaled(element, is_scale, scales);
  if (scales.empty()) return;

  const Expr total = stage.results[0].value;
  Expr scaled = total;
  for (const Expr& scale : scales) scaled = ir::build(Op::mul, total->type, {scaled, scale});
  // An empty sum is 0 whatever its scale.
  for (const Axis& axis : std::span(stage.axes).subspan(stage.rank()))
    scaled = where(less(ir::integer(0), axis.extent), scaled, total);
  stage.results[0].value = ir::simplify(scaled);
}

}  // namespace

Graph hoist_scales(Graph graph) {
  for (Stage& stage : graph.stages) {
    const bool is_plain_sum = stage.is_live() && stage.reduction.components.size() == 1 &&
                              !stage.reduction.ordered && merges_by(Op::add, stage.reduction, 0) &&
                              stage.scan_axis() < 0 &&
                              stage.results[0].value->op == Op::accumulator;
    if (is_plain_sum && is_float(stage.results[0].value->type)) hoist_from(stage, graph);
  }
  return graph;
}

}  // namespace kiln::graph
