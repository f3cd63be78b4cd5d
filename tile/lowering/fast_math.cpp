#include "tile/lowering/fast_math.h"

#include <cmath>
#include <functional>
#include <unordered_map>

#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::lowering {
namespace {

using ir::Expr;
using ir::Op;

// A reciprocal's error is kept from what would magnify it, such as `floor` or a comparison.
bool is_smooth(const Expr& expr) {
  if (expr->type != f32 && expr->type != f64) return false;
  switch (expr->op) {
    case Op::where:
    case Op::neg:
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div:
    case Op::max:
    case Op::min: return true;
    default: return traits(expr->op).curve == ir::Curve::saturating;
  }
}

bool is_shared(const Expr& divisor, const Expr& dividend) {
  if (const auto constant = as_real(divisor))
    return std::isnormal(static_cast<float>(1 / *constant));
  if (contains(divisor, Op::accumulator)) return false;
  return contains(dividend, Op::accumulator) || (dividend->indices & ~divisor->indices) != 0;
}

Expr with_reciprocals(const Expr& expr, std::unordered_map<Expr, Expr>& done) {
  if (!is_smooth(expr) || !contains(expr, Op::div)) return expr;
  if (const auto known = done.find(expr); known != done.end()) return known->second;
  std::vector<Expr> operands;
  for (const Expr& operand : expr->operands) operands.push_back(with_reciprocals(operand, done));
  if (expr->op == Op::div && is_shared(expr[1], expr[0])) {
    return done[expr] =
               operands[0] * ir::build(Op::div, expr->type, {ir::real(1, expr->type), operands[1]});
  }
  return done[expr] = ir::build(expr->op, expr->type, std::move(operands));
}

// a * b - c is left alone: fused, it is not 0 where c is that same product, as a row's maximum is.
Expr contracted(const Expr& expr) {
  if (!is_float(expr->type) || (expr->op != Op::add && expr->op != Op::sub)) return {};
  const Expr& left = expr[0];
  const Expr& right = expr[1];
  if (right->op == Op::mul) {
    const Expr factor = expr->op == Op::add ? right[0] : ir::build(Op::neg, expr->type, {right[0]});
    return multiply_add(factor, right[1], left);
  }
  return left->op == Op::mul && expr->op == Op::add ? multiply_add(left[0], left[1], right)
                                                    : Expr();
}

}  // namespace

void apply_fast_math(graph::Stage& stage) {
  std::unordered_map<Expr, Expr> done;
  for (graph::Result& result : stage.results) result.value = with_reciprocals(result.value, done);
  ir::Rewriter contract(contracted);
  stage.rewrite(std::ref(contract));
  for (graph::Component& component : stage.reduction.components) {
    component.step = contract(component.step);
    component.merge = contract(component.merge);
  }
}

}  // namespace kiln::lowering
