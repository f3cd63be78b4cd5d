#include "tile/lowering/online_parts.h"

#include <algorithm>

#include "ir/algebra/build.h"
#include "support/fail.h"
#include "tile/lowering/plain_loops.h"

namespace kiln::lowering {
namespace {

graph::OnlineMerge merge_for(const planner::ScheduledGraph& scheduled, int root) {
  auto merge = merge_of_parts(scheduled.graph, root, [&](int stage) {
    return scheduled.nests[stage].online && scheduled.nests[stage].host == root;
  });
  if (!merge) internal_error("the parts of an online softmax cannot be merged");
  return std::move(*merge);
}

}  // namespace

bool is_split_online(const planner::ScheduledGraph& scheduled, int stage) {
  const int maximum = scheduled.graph.stages[stage].running_max;
  return scheduled.nests[stage].split_axis >= 0 && maximum >= 0 &&
         scheduled.nests[maximum].online && scheduled.nests[maximum].host == stage;
}

OnlineParts::OnlineParts(const planner::ScheduledGraph& scheduled, Storage& storage, int root)
    : scheduled_(scheduled),
      storage_(storage),
      root_(root),
      stage_(scheduled.graph.stages[root]),
      merge_(merge_for(scheduled, root)) {
  for (std::size_t n = 0; n < merge_.states.size(); ++n) {
    std::vector<Expr> shape = {ir::integer(scheduled.nests[root].parts)};
    for (int axis = 0; axis < stage_.rank(); ++axis)
      shape.push_back(moves(n, axis) ? stage_.axes[axis].extent : ir::integer(1));
    parts_.push_back(
        storage.allocate(scheduled.graph.tensors[merge_.states[n].stage].name + ".parts",
                         merge_.reduction.components[n].merge->type, tile::Space::workspace, shape,
                         whole_box(shape), {}, {}));
  }
}

bool OnlineParts::moves(std::size_t state, int axis) const {
  return std::ranges::any_of(merge_.states[state].position,
                             [&](const Expr& coordinate) { return uses(coordinate, axis); });
}

std::vector<Expr> OnlineParts::place_of(std::size_t state, const Expr& part, int depth) const {
  std::vector<Expr> place = {part};
  for (int axis = 0; axis < stage_.rank(); ++axis)
    place.push_back(moves(state, axis) ? ir::index(depth + axis) : ir::integer(0));
  return place;
}

void OnlineParts::save(const Expr& part, const Box& box,
                       const std::map<int, std::vector<View>>& states, const Site& site) const {
  tile::Compute compute =
      plain_loops(scheduled_, root_, {box.begin(), box.begin() + stage_.rank()}, site.depth);
  compute.name += ".parts";
  for (std::size_t n = 0; n < parts_.size(); ++n) {
    auto [stage, component, position] = merge_.states[n];
    std::ranges::transform(position, position.begin(),
                           ir::substituting(indices_from(site.depth, stage_.rank())));
    // Of the points that share an element, the first stores it.
    Expr is_first = ir::truth(true);
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (!moves(n, axis))
        is_first = both(is_first, less(ir::index(site.depth + axis), ir::integer(1)));
    }
    const DType type = merge_.reduction.components[n].merge->type;
    compute.stores.push_back(parts_[n].store_if(is_first, place_of(n, part, site.depth),
                                                states.at(stage)[component].load(type, position)));
  }
  site.block->emplace_back(std::move(compute));
}

void OnlineParts::merge(ComputeBuilder& computes, const Site& site) const {
  Box box = whole_box(shape_of_a_part(stage_));
  box.push_back({ir::integer(0), ir::integer(scheduled_.nests[root_].parts)});
  tile::Compute compute = plain_loops(scheduled_, root_, box, site.depth);
  compute.reduction = merge_.reduction;
  for (std::size_t n = 0; n < parts_.size(); ++n) {
    graph::Component& component = compute.reduction.components[n];
    component.element = parts_[n].load(
        component.merge->type, place_of(n, ir::index(site.depth + stage_.rank()), site.depth));
  }
  for (const auto& [tensor, value] : merge_.results) {
    compute.stores.push_back(storage_.view(tensor).store(
        indices_from(site.depth, stage_.rank()), computes.translate(root_, value, site.depth)));
  }
  site.block->emplace_back(std::move(compute));
}

}  // namespace kiln::lowering
