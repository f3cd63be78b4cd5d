#include "schedules/lowering/reciprocals.h"

#include <cmath>
#include <unordered_map>

#include "schedules/algebra/build.h"
#include "support/types.h"

namespace kiln::schedules {
namespace {

using ir::Expr;
using ir::Op;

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
    case Op::min:
    case Op::tanh:
    case Op::erf: return true;
    default: return false;
  }
}

bool is_shared(const Expr& divisor, const Expr& dividend) {
  if (const auto constant = as_real(divisor))
    return std::isnormal(static_cast<float>(1 / *constant));
  if (contains(divisor, Op::accumulator)) return false;
  return contains(dividend, Op::accumulator) || (dividend->indices & ~divisor->indices) != 0;
}

Expr rewrite(const Expr& expr, std::unordered_map<Expr, Expr>& done) {
  if (!is_smooth(expr) || !contains(expr, Op::div)) return expr;
  if (const auto known = done.find(expr); known != done.end()) return known->second;
  std::vector<Expr> operands;
  for (const Expr& operand : expr->operands) operands.push_back(rewrite(operand, done));
  if (expr->op == Op::div && is_shared(expr[1], expr[0])) {
    return done[expr] =
               operands[0] * ir::build(Op::div, expr->type, {ir::real(1, expr->type), operands[1]});
  }
  return done[expr] = ir::build(expr->op, expr->type, std::move(operands));
}

}  // namespace

Expr with_reciprocals(const Expr& value) {
  std::unordered_map<Expr, Expr> done;
  return rewrite(value, done);
}

}  // namespace kiln::schedules
