#include "tile/lowering/scatter_emitter.h"

#include <algorithm>

#include "graph/combiners.h"
#include "graph/in_place.h"
#include "ir/algebra/build.h"
#include "planner/costs.h"
#include "planner/group.h"
#include "tile/lowering/gates.h"
#include "tile/lowering/plain_loops.h"

namespace kiln::lowering {

ScatterAxes::ScatterAxes(const graph::Stage& scatter) {
  for (int axis = 0; axis < scatter.axis_count(); ++axis) {
    extents.push_back(scatter.axes[axis].extent);
    const auto moves = [&](const Expr& part) { return uses(part, axis); };
    const bool is_apart = planner::is_parallelisable(scatter, axis);
    if (!is_apart) colliding.push_back(axis);
    (is_apart && std::ranges::count_if(graph::targets_of(scatter), moves) == 1 ? row : keys)
        .push_back(axis);
  }
}

Expr ScatterAxes::points(std::span<const int> axes) const {
  std::vector<Expr> spanned;
  for (const int axis : axes) spanned.push_back(extents[axis]);
  return capped_product(spanned);
}

ScatterEmitter::ScatterEmitter(const planner::ScheduledGraph& scheduled, Storage& storage,
                               int number, Expr may_write, const ScatterLoops& loops,
                               tile::Block& block)
    : scheduled_(scheduled),
      stage_(scheduled.graph.stages[number]),
      nest_(scheduled.nests[number]),
      tensor_(scheduled.graph.tensors[number]),
      target_(storage.view(number)),
      may_write_(std::move(may_write)),
      loops_(loops),
      block_(block),
      axes_(stage_) {}

int ScatterEmitter::lanes() const {
  return planner::native_lanes(stage_, scheduled_.problem.machine);
}

void ScatterEmitter::run_schedule(const Gates& gates,
                                  const std::function<void(tile::Compute&)>& change) {
  Box box = whole_box(axes_.extents);
  const int axis = axes_.colliding.empty() ? -1 : axes_.colliding[0];
  if (axis >= 0) box[axis].end = gated(gates.by_sizes, box[axis].end);
  loops_(box, [&](tile::Compute& compute) {
    change(compute);
    if (as_integer(gates.by_data)) return;
    auto& [begin, end] = compute.axes[axis].range;
    end = min(end, begin + gates.by_data * ir::kMaxExtent);
  });
}

void ScatterEmitter::update_directly(const Gates& gates) {
  if (as_integer(gates.by_sizes) == 0) return;
  run_schedule(gates, [&](tile::Compute& compute) {
    compute.stores[0].predicate = both(may_write_, compute.stores[0].predicate);
  });
}

void ScatterEmitter::clear_copies(
    const Expr& gate,
    const std::function<std::vector<tile::Store>(std::span<const Expr>)>& stores) {
  Box box = whole_box(tensor_.shape);
  box.insert(box.begin(), {ir::integer(0), gated(gate, ir::integer(nest_.parts))});
  const int rank = static_cast<int>(box.size());
  tile::Compute compute = plain_loops(tensor_.name + ".parts", box, rank, lanes(), 0);
  compute.stores = stores(graph::identity(rank));
  emit(std::move(compute));
}

void ScatterEmitter::merge_copies(const Expr& gate,
                                  const std::function<Expr(std::span<const Expr>)>& load) {
  const int rank = static_cast<int>(tensor_.shape.size());
  Box box = whole_box(tensor_.shape);
  box.push_back({ir::integer(0), ir::integer(nest_.parts)});
  box[0].end = gated(gate, box[0].end);
  tile::Compute compute = plain_loops(tensor_.name, box, rank, lanes(), 0);

  std::vector<Expr> point = graph::identity(rank + 1);
  std::ranges::rotate(point, point.end() - 1);
  const Expr part = load(point);
  compute.reduction.components.push_back(graph::joining(*stage_.combines, part));
  const Expr old = cast(part->type, target_.load(tensor_.type, graph::identity(rank)));
  const Expr merged =
      ir::build(*stage_.combines, part->type, {old, graph::accumulator(0, part->type)});
  compute.stores = {
      target_.store_if(may_write_, graph::identity(rank), cast(tensor_.type, merged))};
  emit(std::move(compute));
}

}  // namespace kiln::lowering
