#include "planner/costs.h"

#include <algorithm>

#include "graph/contraction.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::planner {
namespace {

bool is_index_arithmetic(const Expr& expr) { return !is_float(expr->type) && is_data_free(expr); }

}  // namespace

double instructions(const Expr& node) {
  if (node->operands.empty() || is_index_arithmetic(node)) return 0;
  const double wide = node->type == f64 ? 3 : 1;
  switch (node->op) {
    case Op::read:
    case Op::require:
    case Op::previous: return 0;
    case Op::where: return is_data_free(node[0]) ? 0.25 : 1;
    case Op::add:
    case Op::sub: return graph::compensation_in(node) ? 0 : 1;
    case Op::min:
    case Op::max:
    case Op::pack_lanes: return 2;
    case Op::div: return is_float(node->type) || node[1]->op == Op::constant ? 5 : 20;
    case Op::mod: return node[1]->op == Op::constant && !is_float(node->type) ? 6 : 25;
    case Op::sqrt: return 8;
    case Op::exp:
    case Op::exp2: return 13 * wide;
    case Op::expm1:
    case Op::log:
    case Op::log2:
    case Op::log1p:
    case Op::sin:
    case Op::cos:
    case Op::tanh:
    case Op::erf: return 22 * wide;
    case Op::pow: return 50 * wide;
    default: return 1;
  }
}

double total_instructions(std::span<const Expr> roots) {
  double total = 0;
  ir::for_each_node(roots, [&](const Expr& node) { total += instructions(node); });
  return total;
}

int count_nodes(std::span<const Expr> roots) {
  int count = 0;
  ir::for_each_node(roots, [&](const Expr& node) { count += is_index_arithmetic(node) ? 0 : 1; });
  return count;
}

double step_instructions(const Reduction& reduction) {
  std::vector<Expr> steps;
  double fused = 0;
  for (const Component& component : reduction.components) {
    steps.push_back(component.step);
    // Floats have a fused multiply-add, and the dot product of bytes adds to its destination.
    const auto product = graph::product_in(component.element);
    if (component.step->op == Op::add && product &&
        (is_float(product->type) || product->packing == 4))
      ++fused;
  }
  return total_instructions(steps) - fused;
}

int native_lanes(const Stage& stage, const Machine& machine) {
  std::size_t widest = 4;
  for (const Component& component : stage.reduction.components) {
    if (!is_data_free(component.element))
      widest = std::max(widest, size_of(component.element->type));
  }
  if (!stage.has_reduction()) {
    ir::for_each_node(stage.expressions(), [&](const Expr& node) {
      if (node->type == f64) widest = 8;
    });
  }
  return std::max(1, machine.vector_bytes / static_cast<int>(widest));
}

}  // namespace kiln::planner
