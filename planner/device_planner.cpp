#include "planner/device_planner.h"

#include <fmt/core.h>

#include <algorithm>

#include "planner/companions.h"

namespace kiln::planner {
namespace {

void check_split(const Group& group, int number, const DevicePlanner& device) {
  const Stage& stage = group.stage(number);
  const int axis = group.constraints(number).split_axis;
  if (axis < 0 || stage.axes[axis].role != Role::free) return;
  if ((stage.combines && device.splits_scatters()) ||
      (number == group.root() && axis == crossed_axis(group)))
    return;
  group.refuse(number, fmt::format("split takes a reduced or scanned axis, and {} is not one",
                                   stage.axes[axis].name));
}

LoopNest constrained_nest(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  const StageConstraints& constraints = group.constraints(number);
  LoopNest nest = group.nest(number);
  nest.blocks = constraints.blocks;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (nest.blocks[axis].empty()) nest.blocks[axis] = {schedules::kWhole};
    const bool is_cut =
        axis == constraints.split_axis ||
        std::ranges::any_of(nest.blocks[axis], [](auto size) { return size != schedules::kWhole; });
    if (is_cut && nest.online)
      group.refuse(number,
                   "it advances with the blocks of its consumer, so it has none of its own");
    if (is_cut && is_companion(stage, nest)) {
      group.refuse(number, fmt::format("it takes the blocks of {}, so it has none of its own",
                                       group.name(group.root())));
    }
    if (axis == constraints.split_axis && constraints.parts > 1 && stage.reduction.sequential) {
      group.refuse(number,
                   "it cannot be split: its combiner is not known to be associative, or it "
                   "must be reproducible, so it runs in order");
    }
    if (is_cut && stage.reduction.ordered && axis > stage.rank()) {
      group.refuse(number,
                   "its combiner takes terms in order, so only its first reduced axis can be "
                   "blocked or split");
    }
  }
  if (number != group.root() &&
      (constraints.split_axis >= 0 || !constraints.parallel.value_or(std::vector<int>()).empty())) {
    group.refuse(number, fmt::format("it is fused, so it runs in the threads of {}",
                                     group.name(group.root())));
  }
  return nest;
}

}  // namespace

Group arrange_loops(Group group, const DevicePlanner& device, DecisionLog& log) {
  for (const int stage : group.stages()) {
    check_split(group, stage, device);
    group.nest(stage) = constrained_nest(group, stage);
  }
  return device.arrange_loops(std::move(group), log);
}

}  // namespace kiln::planner
