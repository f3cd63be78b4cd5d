#include "planner/costs.h"

#include <algorithm>

#include "graph/contraction.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::planner {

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
