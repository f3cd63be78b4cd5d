#include "graph/common_reductions.h"

#include <algorithm>

#include "graph/combiners.h"
#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

// A sum that is not blocked needs a wider total to be as accurate.
void widen_if_long(Stage& stage) {
  Component& sum = stage.reduction.components[0];
  if (sum.step->type != f32 || !merges_by(Op::add, stage.reduction, 0)) return;
  double terms = 1;
  for (const Axis& axis : std::span(stage.axes).subspan(stage.rank()))
    terms *= ir::rough_range(axis.extent).high;
  if (terms <= kRunLength) return;
  sum = joining(Op::add, cast(f64, sum.element));
  sum.initial = ir::real(0, f64);
  stage.results[0].value = cast(f32, accumulator(0, f64));
}

}  // namespace

ReductionKey key_of(Stage stage, const Expr& value, bool may_transpose) {
  std::vector<int> dimensions;
  const auto mention = [&](int axis) {
    if (axis < stage.rank() && std::ranges::count(dimensions, axis) == 0)
      dimensions.push_back(axis);
  };
  if (may_transpose) {
    for (const Expr& index : find_all(Op::index, stage.elements()))
      mention(static_cast<int>(index->value));
  }
  for (int axis = 0; axis < stage.rank(); ++axis) mention(axis);

  std::vector<Axis> axes = stage.axes;
  std::vector<Expr> renamed(dimensions.size());
  std::vector<Expr> position;
  for (int n = 0; n < std::ssize(dimensions); ++n) {
    renamed[dimensions[n]] = ir::index(n);
    axes[n] = stage.axes[dimensions[n]];
    position.push_back(stage.position[dimensions[n]]);
  }
  stage.position = std::move(position);
  stage.rewrite(ir::substituting(renamed));

  std::vector<Expr> parts = stage.expressions();
  parts.push_back(value);
  for (const Component& component : stage.reduction.components) parts.push_back(component.step);
  if (const std::optional<Sorting>& sorting = stage.reduction.sorting)
    parts.push_back(ir::make(Op::tuple, i64, {sorting->count}, sorting->gives_positions ? -1 : -2));
  for (const Axis& axis : axes)
    parts.push_back(ir::make(Op::tuple, i64, {axis.extent}, static_cast<int>(axis.role)));
  return {ir::make(Op::tuple, i64, std::move(parts), stage.reduction.sequential ? 1 : 0),
          std::move(dimensions)};
}

// Each definition numbers its indices afresh. Here they are numbered as they occur.
Expr key_of(const Expr& reduction, const ir::Program& program) {
  std::vector<Expr> parts;
  const Expr renamed = ir::replacing(Op::index, [&](const Expr& index) {
    parts.push_back(program.indices[index->value].extent);
    return ir::index(static_cast<int>(parts.size()) - 1);
  })(reduction);
  parts.push_back(renamed);
  return ir::make(Op::tuple, i64, std::move(parts));
}

int recomputed_tensor(const Graph& graph, int stage) {
  const int parent = graph.stages[stage].parent;
  const int source = graph.tensors[parent >= 0 ? parent : stage].source;
  return source >= 0 && graph.program->tensors[source].recompute ? source : -1;
}

void run_in_order(Stage& stage) {
  if (!depends_on_grouping(stage.reduction)) return;
  widen_if_long(stage);
  stage.reduction.ordered = stage.reduction.sequential = true;
}

}  // namespace kiln::graph
