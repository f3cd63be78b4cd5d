#include "planner/describe.h"

#include <algorithm>

namespace kiln::planner {
namespace {

class Describer {
 public:
  Describer(const ScheduledGraph& scheduled, bool by_name)
      : scheduled_(scheduled), graph_(scheduled.graph), by_name_(by_name) {}

  [[nodiscard]] schedules::StageDirectives describe(int stage) const {
    const LoopNest& nest = scheduled_.nests[stage];
    schedules::StageDirectives said{.stage = stage_name(stage), .placement = placement(stage)};
    if (!nest.has_loops()) return said;

    const Stage& shape = graph_.stages[stage];
    if (nest.split_axis >= 0) said.split = {axis_name(stage, nest.split_axis), {nest.parts}};
    for (int axis = 0; axis < shape.axis_count(); ++axis) {
      said.blocks.push_back({axis_name(stage, axis)});
      for (const std::int64_t size : nest.blocks[axis]) said.blocks.back().sizes.push_back({size});
      said.tiles.push_back({axis_name(stage, axis), {nest.tile[axis]}});
      if (shape.axes[axis].role != Role::free)
        said.unrolls.push_back({axis_name(stage, axis), {nest.unroll[axis]}});
    }
    said.order = axis_names(stage, nest.order);
    if (nest.place == Place::memory) said.parallel = axis_names(stage, nest.parallel);
    said.persistent = nest.persistent;
    if (nest.cluster_axis >= 0)
      said.cluster = {axis_name(stage, nest.cluster_axis), {nest.cluster_blocks}};
    said.vectorize = axis_names(
        stage, nest.vector_axis < 0 ? std::vector<int>() : std::vector{nest.vector_axis});
    said.past_cache = nest.past_cache;
    for (schedules::Staging staging : nest.stagings) {
      const auto repeats = [&](const schedules::Staging& other) {
        return other.tensor.number == staging.tensor.number &&
               other.along.value_or(schedules::AxisName()).position ==
                   staging.along.value_or(schedules::AxisName()).position;
      };
      if (std::ranges::any_of(said.stagings, repeats)) continue;
      staging.tensor = stage_name(staging.tensor.number);
      if (staging.at) staging.at->axis = axis_name(stage, staging.at->axis.position);
      if (staging.along) staging.along = axis_name(stage, staging.along->position);
      said.stagings.push_back(std::move(staging));
    }
    return said;
  }

 private:
  [[nodiscard]] schedules::Placement placement(int stage) const {
    using Kind = schedules::Placement::Kind;
    const graph::Removal& removal = graph_.stages[stage].removal;
    if (removal.kind == graph::Removal::Kind::inlined) return {Kind::inlined};
    if (removal.kind == graph::Removal::Kind::merged)
      return {Kind::fused, stage_name(removal.host)};
    const LoopNest& nest = scheduled_.nests[stage];
    if (nest.place != Place::fused) return {Kind::in_memory};
    schedules::Placement fused{Kind::fused, stage_name(nest.host)};
    if (nest.depth == 0) return fused;
    const BlockLoop loop = scheduled_.nests[nest.host].loops()[nest.depth - 1];
    const bool has_levels = scheduled_.nests[nest.host].blocks[loop.axis].size() > 1;
    fused.at = {axis_name(nest.host, loop.axis),
                has_levels ? std::optional(std::max(loop.level, 0)) : std::nullopt};
    return fused;
  }

  [[nodiscard]] schedules::StageName stage_name(int stage) const {
    const int source = graph_.tensors[stage].source;
    if (!by_name_ || source < 0 || graph_.program->tensors[source].internal)
      return {.number = stage};
    return {graph_.tensors[stage].name, stage};
  }

  [[nodiscard]] schedules::AxisName axis_name(int stage, int axis) const {
    const std::vector<Axis>& axes = graph_.stages[stage].axes;
    const bool is_unique = std::ranges::count(axes, axes[axis].name, &Axis::name) == 1;
    return {by_name_ && is_unique ? axes[axis].name : "", axis};
  }

  [[nodiscard]] std::vector<schedules::AxisName> axis_names(int stage,
                                                            const std::vector<int>& axes) const {
    std::vector<schedules::AxisName> names;
    names.reserve(axes.size());
    for (const int axis : axes) names.push_back(axis_name(stage, axis));
    return names;
  }

  const ScheduledGraph& scheduled_;
  const Graph& graph_;
  bool by_name_;
};

}  // namespace

schedules::Directives describe(const ScheduledGraph& scheduled, Naming naming) {
  const Describer describer(scheduled, naming == Naming::by_name);
  schedules::Directives directives;
  for (int stage = 0; stage < scheduled.graph.size(); ++stage) {
    const LoopNest& nest = scheduled.nests[stage];
    const bool is_removed =
        scheduled.graph.stages[stage].removal.kind != graph::Removal::Kind::none;
    if (is_removed || (nest.has_loops() && !nest.is_copy))
      directives.stages.push_back(describer.describe(stage));
  }
  return directives;
}

}  // namespace kiln::planner
