#include "parts/permute.h"

#include "ir/loops.h"
#include "parts/verbatim.h"

namespace kiln::parts {
namespace {

using ir::Expr;

template <typename Value>
std::vector<Value> in_order(std::vector<Value> values, const DimensionOrder& order) {
  if (order.empty()) return values;
  std::vector<Value> moved;
  moved.reserve(order.size());
  for (const int dimension : order) moved.push_back(std::move(values[dimension]));
  return moved;
}

}  // namespace

std::vector<bool> find_permutable(const ir::Program& program) {
  std::vector<bool> permutable;
  for (const ir::TensorInfo& info : program.tensors) {
    permutable.push_back(info.kind == ir::TensorKind::map);
    if (info.kind == ir::TensorKind::scatter) permutable[info.base] = false;
  }
  for (const ir::OutputInfo& output : program.outputs) permutable[output.tensor] = false;
  for (const ir::LoopInfo& loop : program.loops) {
    for (const ir::CarriedInfo& carried : loop.carried)
      permutable[carried.initial] = permutable[carried.next] = false;
  }
  return permutable;
}

void change_positions(ir::Program& program, const PositionRule& rule) {
  Verbatim rewrite([&](const Expr& node, std::vector<Expr> operands) {
    if (node->op == ir::Op::read) operands = rule(node->value, std::move(operands));
    return operands == node->operands
               ? node
               : ir::make(node->op, node->type, std::move(operands), node->value);
  });
  for (ir::TensorInfo& info : program.tensors) {
    if (!has_definition(info)) continue;
    info.value = rewrite(info.value);
    info.position = rewrite(info.position);
  }
}

ir::Program permute(ir::Program program, const std::vector<DimensionOrder>& orders) {
  for (std::size_t tensor = 0; tensor < orders.size(); ++tensor) {
    ir::TensorInfo& info = program.tensors[tensor];
    info.shape = in_order(std::move(info.shape), orders[tensor]);
    info.indices = in_order(std::move(info.indices), orders[tensor]);
  }
  change_positions(program, [&](std::int64_t tensor, std::vector<Expr> position) {
    return in_order(std::move(position), orders[tensor]);
  });
  return program;
}

}  // namespace kiln::parts
