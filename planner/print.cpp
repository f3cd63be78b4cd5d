#include "planner/print.h"

#include <fmt/ranges.h>

#include "planner/companions.h"

namespace kiln::planner {
namespace {

std::string axis_names(const Stage& stage, std::span<const int> axes) {
  std::vector<std::string> names;
  for (const int axis : axes) names.push_back(stage.axes[axis].name);
  return fmt::format("{}", fmt::join(names, " "));
}

// The parts that constraints and loop nests have in common. What is open or trivial is left out.
template <typename Loops>
std::string loops_text(const Stage& stage, const Loops& loops, int trivial) {
  std::string text;
  if (loops.split_axis >= 0)
    text += fmt::format(", split {} in {}", stage.axes[loops.split_axis].name, loops.parts);
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    const std::string& name = stage.axes[axis].name;
    const std::vector<std::int64_t>& blocks = loops.blocks[axis];
    if (!blocks.empty() && (trivial == 0 || blocks != Widths{schedules::kWhole}))
      text += fmt::format(", block {} {}", name, fmt::join(blocks, "/"));
    if (loops.tile[axis] > trivial) text += fmt::format(", tile {} {}", name, loops.tile[axis]);
    if (loops.unroll[axis] > trivial)
      text += fmt::format(", unroll {} {}", name, loops.unroll[axis]);
  }
  if (loops.order.size() > 1) text += ", order " + axis_names(stage, loops.order);
  if (loops.persistent.value_or(false)) text += ", persistent";
  if (loops.cluster_axis >= 0) {
    text += fmt::format(", clusters of {} along {}", loops.cluster_blocks,
                        stage.axes[loops.cluster_axis].name);
  }
  if (loops.past_cache.value_or(false)) text += ", past the cache";
  return text;
}

std::string nest_text(const Graph& graph, int number, const LoopNest& nest) {
  const Stage& stage = graph.stages[number];
  std::string text = graph.tensors[number].name + ": ";
  text += nest.place == Place::fused
              ? fmt::format("in {} at depth {}", graph.tensors[nest.host].name, nest.depth)
          : stage.prepared ? "when constants are bound"
                           : "root";
  if (nest.stored) text += is_companion(stage, nest) ? ", companion" : ", stored";
  if (nest.online) text += ", online";
  text += loops_text(stage, nest, 1);
  if (!nest.parallel.empty()) text += ", parallel " + axis_names(stage, nest.parallel);
  if (nest.vector_axis >= 0)
    text += fmt::format(", {} lanes along {}", nest.lanes, stage.axes[nest.vector_axis].name);
  if (nest.panel_width > 0) text += fmt::format(", panels of {}", nest.panel_width);
  if (nest.tensorization) text += fmt::format(", on {}", nest.tensorization->instruction->name);
  return text + "\n";
}

std::string placement_text(const Graph& graph, const StageConstraints& said) {
  if (!said.placement) return "anywhere";
  if (!said.must_fuse()) return "in memory";
  const std::string text = "in " + graph.tensors[said.consumer].name;
  if (!said.at) return text;
  return text + " at " + graph.stages[said.consumer].axes[said.at->axis.position].name;
}

}  // namespace

std::string to_text(const Graph& graph, const Constraints& constraints) {
  std::string text;
  for (int number = 0; number < graph.size(); ++number) {
    const Stage& stage = graph.stages[number];
    const StageConstraints& said = constraints[number];
    if (!stage.is_live()) continue;
    text += fmt::format("{}: {}{}", graph.tensors[number].name, placement_text(graph, said),
                        loops_text(stage, said, 0));
    if (said.parallel)
      text +=
          said.parallel->empty() ? ", serial" : ", parallel " + axis_names(stage, *said.parallel);
    if (said.vector_axis) {
      text += *said.vector_axis < 0 ? ", scalar"
                                    : ", vectors along " + stage.axes[*said.vector_axis].name;
    }
    for (const schedules::Staging& staging : said.stagings) {
      text += staging.kind == schedules::Staging::Kind::in_place ? ", in place " : ", packed ";
      text += graph.tensors[staging.tensor.number].name;
    }
    text += "\n";
  }
  return text;
}

std::string to_text(const Groups& groups) {
  std::string text;
  for (const Group& group : groups) {
    for (const int stage : group.stages())
      text +=
          (stage == group.root() ? "" : "  ") + nest_text(group.graph(), stage, group.nest(stage));
  }
  return text;
}

std::string to_text(const ScheduledGraph& scheduled) {
  std::string text = to_text(scheduled.graph);
  for (const int stage : scheduled.sequence)
    text += nest_text(scheduled.graph, stage, scheduled.nests[stage]);
  return text;
}

}  // namespace kiln::planner
