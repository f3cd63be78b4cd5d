#include "export/formulas.h"

#include <algorithm>
#include <array>

#include "ir/program.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

using ir::Expr;
using ir::Op;

// In the order of the runtime's Operation.
constexpr std::array kOperations = {
    Op::constant,    Op::size,    Op::neg,    Op::abs,     Op::add,    Op::sub,
    Op::mul,         Op::div,     Op::mod,    Op::min,     Op::max,    Op::shift_left,
    Op::shift_right, Op::bit_and, Op::bit_or, Op::bit_xor, Op::bit_not};

}  // namespace

Expr combine(Op op, const Expr& a, const Expr& b) {
  const Expr whole = ir::make(op, i64, b ? std::vector{a, b} : std::vector{a});
  if (!contains(whole, Op::size)) {
    try {
      return ir::integer(ir::evaluate_size(whole, {}));
    } catch (const Error&) {
      return whole;
    }
  }
  if (!b) return whole;
  const std::int64_t neutral = op == Op::mul ? 1 : 0;
  if ((op == Op::add || op == Op::sub || op == Op::mul) && as_integer(b) == neutral) return a;
  if ((op == Op::add || op == Op::mul) && as_integer(a) == neutral) return b;
  if ((op == Op::min || op == Op::max) && a == b) return a;
  // No size is negative.
  if (op == Op::max && a->op == Op::size && as_integer(b) == 0) return a;
  return whole;
}

Expr Formulas::folded(const Expr& expr) const {
  std::unordered_map<Expr, Expr> known;
  for_each_node(expr, [&](const Expr& node) {
    Expr result = node;
    if (node->op == Op::size) {
      if (const auto value = fixed_[node->value]) result = ir::integer(*value);
    } else if (!node->operands.empty()) {
      result = combine(node->op, known.at(node[0]),
                       node->operands.size() > 1 ? known.at(node[1]) : Expr());
    }
    known.emplace(node, std::move(result));
  });
  return known.at(expr);
}

std::int64_t Formulas::step(const Expr& expr) {
  const Expr simple = folded(expr);
  for_each_node(simple, [&](const Expr& node) {
    if (!numbers_.emplace(node, std::ssize(steps_.rows)).second) return;
    const std::int64_t operation = std::ranges::find(kOperations, node->op) - kOperations.begin();
    expect(operation < std::ssize(kOperations), "a size's formula is not integer arithmetic");
    if (node->operands.empty()) {
      steps_.rows.push_back({operation, node->value, 0});
    } else {
      steps_.rows.push_back({operation, numbers_.at(node[0]), numbers_.at(node->operands.back())});
    }
  });
  return numbers_.at(simple);
}

}  // namespace kiln::exporting
