#include "codegen/cuda/plan/operations.h"

#include <numbers>

#include "graph/combiners.h"
#include "graph/guarded_products.h"
#include "ir/algebra/build.h"

namespace kiln::cuda::codegen {
namespace {

using ir::Expr;
using ir::Op;

Expr as_power_of_two(const Expr& power) {
  if (power->value != ir::kSoftmaxWeight || power->type != f32) return {};
  const bool is_scaled = power[0]->op == Op::mul && as_real(power[0][1]);
  const double scale = std::numbers::log2e * (is_scaled ? *as_real(power[0][1]) : 1);
  if (scale > 0x1p100) return {};
  return ir::make(Op::exp2, f32, {(is_scaled ? power[0][0] : power[0]) * ir::real(scale, f32)},
                  power->value);
}

void choose_for(tile::Compute& compute) {
  ir::Rewriter powers = ir::replacing(Op::exp, as_power_of_two);
  compute.rewrite(std::ref(powers));
  for (int n = 0; n < std::ssize(compute.reduction.components); ++n) {
    graph::Component& component = compute.reduction.components[n];
    if (!compute.contraction) component.element = graph::strictly_guarded(component.element);
    const Op op = component.merge->op;
    if ((op == Op::max || op == Op::min) && component.merge->type == f32 &&
        graph::merges_by(op, compute.reduction, n))
      component.step = component.merge = ir::make(op, f32, component.merge->operands, kEitherZero);
    component.step = powers(component.step);
    component.merge = powers(component.merge);
  }
}

}  // namespace

void choose_operations(tile::Block& block) {
  for (tile::Statement& statement : block) {
    if (auto* loop = std::get_if<tile::Loop>(&statement)) choose_operations(loop->body);
    if (auto* compute = std::get_if<tile::Compute>(&statement)) choose_for(*compute);
  }
}

}  // namespace kiln::cuda::codegen
