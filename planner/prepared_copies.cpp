#include "planner/prepared_copies.h"

#include <algorithm>

namespace kiln::planner {

int add_copy(ScheduledGraph& scheduled, std::string name, Stage stage, const Expr& value,
             const CopyLayout& layout, const DevicePlanner& device) {
  Graph& graph = scheduled.graph;
  const int copy = graph.add(std::move(name), std::move(stage), value);
  StageConstraints required(graph.stages[copy]);
  required.vector_axis = layout.vector_axis;
  if (layout.vector_axis) required.tile[*layout.vector_axis] = layout.vector_tile;
  const LoopNest nest{.place = Place::memory,
                      .is_copy = true,
                      .panel_width = layout.panel_width,
                      .panel_depth = layout.panel_depth};
  DecisionLog untuned;
  scheduled.nests.push_back(
      arrange_loops({scheduled.problem, graph, copy, required, nest}, device, untuned).nest(copy));
  return copy;
}

int add_prepared_copy(ScheduledGraph& scheduled, std::string name, std::vector<Axis> axes,
                      const Expr& value, const CopyLayout& layout, const DevicePlanner& device) {
  const int copy = add_copy(scheduled, std::move(name), {.axes = std::move(axes), .prepared = true},
                            value, layout, device);
  const auto is_prepared = [&](int stage) { return scheduled.graph.stages[stage].prepared; };
  scheduled.sequence.insert(std::ranges::find_if_not(scheduled.sequence, is_prepared), copy);
  return copy;
}

std::vector<int> stages_of_calls(const ScheduledGraph& scheduled) {
  std::vector<int> stages = scheduled.sequence;
  std::erase_if(stages, [&](int stage) { return scheduled.graph.stages[stage].prepared; });
  return stages;
}

}  // namespace kiln::planner
