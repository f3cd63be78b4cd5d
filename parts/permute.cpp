#include "parts/permute.h"

#include <unordered_map>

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

// It folds nothing, since which reads are checked before a call depends on how they are written.
Expr with_reads_permuted(const Expr& root, const std::vector<DimensionOrder>& orders) {
  std::unordered_map<Expr, Expr> changed;
  ir::for_each_node(root, [&](const Expr& node) {
    std::vector<Expr> operands = node->operands;
    for (Expr& operand : operands) {
      if (const auto found = changed.find(operand); found != changed.end()) operand = found->second;
    }
    if (node->op == ir::Op::read) operands = in_order(std::move(operands), orders[node->value]);
    if (operands != node->operands)
      changed[node] = ir::make(node->op, node->type, std::move(operands), node->value);
  });
  return changed.contains(root) ? changed.at(root) : root;
}

}  // namespace

std::vector<bool> find_permutable(const ir::Program& program) {
  std::vector<bool> permutable;
  for (const ir::TensorInfo& info : program.tensors) {
    permutable.push_back(info.kind == ir::TensorKind::map);
    if (info.kind == ir::TensorKind::scatter) permutable[info.base] = false;
  }
  for (const ir::OutputInfo& output : program.outputs) permutable[output.tensor] = false;
  return permutable;
}

ir::Program permute(ir::Program program, const std::vector<DimensionOrder>& orders) {
  for (int tensor = program.input_count; tensor < std::ssize(program.tensors); ++tensor) {
    ir::TensorInfo& info = program.tensors[tensor];
    if (info.kind == ir::TensorKind::input) continue;
    info.shape = in_order(std::move(info.shape), orders[tensor]);
    info.indices = in_order(std::move(info.indices), orders[tensor]);
    info.value = with_reads_permuted(info.value, orders);
    for (Expr& coordinate : info.position) coordinate = with_reads_permuted(coordinate, orders);
  }
  return program;
}

}  // namespace kiln::parts
