#include "planner/embeddings.h"

#include "graph/unit_axes.h"
#include "ir/algebra/build.h"
#include "ir/algebra/simplify.h"
#include "targets/execution_model.h"

namespace kiln::planner {
namespace {

bool is_plain_intermediate(const graph::Graph& graph, int tensor) {
  if (graph.tensors[tensor].argument >= 0) return false;
  const graph::Stage& stage = graph.stages[graph.tensors[tensor].producer];
  return !stage.pinned && !stage.prepared && !stage.is_scatter() && stage.scan_axis() < 0 &&
         stage.is_in_order();
}

}  // namespace

std::optional<Embedding> find_embedding(const Problem& problem, const graph::Graph& graph,
                                        int number) {
  const graph::Stage& stage = graph.stages[number];
  if (targets::execution_model(problem.machine).has_predicated_loads || stage.has_reduction() ||
      stage.results.size() != 1 || stage.results[0].tensor != number)
    return std::nullopt;
  // With no check on its one read, that is made only where it is inside its tensor.
  const ir::Expr& value = stage.results[0].value;
  if (value->op != ir::Op::where || contains(value, ir::Op::require)) return std::nullopt;
  const std::vector<ir::Expr> reads = graph::reads_in({&value, 1});
  if (reads.size() != 1 || std::ssize(reads[0]->operands) != stage.rank()) return std::nullopt;
  Embedding embedding{static_cast<int>(reads[0]->value)};
  if (!is_plain_intermediate(graph, number) || !is_plain_intermediate(graph, embedding.source))
    return std::nullopt;

  ir::Facts inside = facts_of(stage.axes);
  for (int axis = 0; axis < stage.rank(); ++axis) {
    const ir::Expr begin = at_origin(stage, ir::index(axis) - reads[0][axis]);
    if (begin->last_index >= 0 || !is_data_free(begin) || !is_exact(begin)) return std::nullopt;
    const ir::Expr end = begin + graph.tensors[embedding.source].shape[axis];
    if (!ir::Facts().proves(
            both(less_equal(ir::integer(0), begin), less_equal(end, stage.axes[axis].extent))))
      return std::nullopt;
    embedding.box.push_back({begin, end});
    inside.assume(axis, embedding.box.back());
  }
  if (simplify(value, inside) != simplify(reads[0], inside)) return std::nullopt;
  return embedding;
}

}  // namespace kiln::planner
