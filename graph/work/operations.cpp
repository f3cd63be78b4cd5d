#include "graph/work/operations.h"

#include "graph/contraction.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::analysis {
namespace {

using ir::Op;

bool is_of_indices(const Expr& expr) {
  return ir::is_data_free(expr) && (!is_float(expr->type) || expr->last_index < 0);
}

}  // namespace

bool is_access(const Expr& node) { return class_of(node->op) == ir::OpClass::access; }

int operations_of(const Expr& node) {
  if (node->operands.empty() || is_access(node) || is_of_indices(node)) return 0;
  switch (node->op) {
    case Op::dot: return 2 * static_cast<int>(node->value) - 1;
    case Op::where: return is_of_indices(node[0]) || node[0]->op == Op::require ? 0 : 1;
    default: return traits(node->op).flops;
  }
}

void Operations::add(const Expr& node, double times) {
  const int each = operations_of(node);
  if (each == 0) return;
  total += each * times;
  by_type[arithmetic_type(node->operands.back()->type)] += each * times;
  if (class_of(node->op) == ir::OpClass::math) in_functions += each * times;
  if (node->op == Op::div || node->op == Op::mod || node->op == Op::sqrt) divisions += times;
}

void Operations::add(const graph::Reduction& reduction, double terms) {
  std::vector<Expr> steps;
  for (const graph::Component& component : reduction.components) {
    steps.push_back(component.step);
    const auto product = graph::product_in(component.element);
    if (component.step->op != Op::add || !product || product->packing != 1) continue;
    const DType left = graph::stored_type(product->left.value);
    const DType right = graph::stored_type(product->right.value);
    const DType wider = size_of(left) > size_of(right) ? left : right;
    in_products[is_float(wider) == is_float(product->type) ? wider : product->type] += 2 * terms;
  }
  ir::for_each_node(steps, [&](const Expr& node) { add(node, terms); });
}

void Operations::add(const Operations& other) {
  total += other.total;
  for (const auto& [type, count] : other.by_type) by_type[type] += count;
  for (const auto& [type, count] : other.in_products) in_products[type] += count;
  in_functions += other.in_functions;
  divisions += other.divisions;
}

}  // namespace kiln::analysis
