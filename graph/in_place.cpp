#include "graph/in_place.h"

#include <algorithm>

#include "graph/unit_axes.h"

namespace kiln::graph {

std::vector<Expr> targets_of(const Stage& scatter) {
  std::vector<Expr> all = scatter.position;
  all.push_back(scatter.condition);
  return all;
}

int copied_tensor(const Graph& graph, int tensor) {
  const Stage& stage = graph.stages[graph.tensors[tensor].producer];
  const Expr& value = stage.results[0].value;
  const bool is_copy = stage.results.size() == 1 && stage.is_in_order() && value->op == Op::read &&
                       are_same(stage, value->operands, stage.position) &&
                       graph.tensors[value->value].shape == graph.tensors[tensor].shape;
  return is_copy ? static_cast<int>(value->value) : -1;
}

bool is_scatter_in_place(const Graph& graph, int stage) {
  if (!graph.stages[stage].is_scatter()) return false;
  const int parent = graph.stages[stage].parent;
  const int source = graph.tensors[parent < 0 ? stage : parent].source;
  return std::ranges::any_of(graph.program->outputs, [&](const ir::OutputInfo& output) {
    int tensor = output.in_place < 0 ? -1 : output.tensor;
    while (tensor > source) tensor = graph.program->tensors[tensor].base;
    return tensor == source;
  });
}

bool is_needed_for_check(const Graph& graph, int producer, int scatter) {
  if (!is_scatter_in_place(graph, scatter)) return false;
  const std::vector<Expr> checks = find_all(Op::require, targets_of(graph.stages[scatter]));
  return std::ranges::any_of(reads_in(checks), [&](const Expr& read) {
    return graph.tensors[read->value].producer == producer;
  });
}

}  // namespace kiln::graph
