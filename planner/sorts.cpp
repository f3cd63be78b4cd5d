#include "planner/sorts.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "planner/costs.h"

namespace kiln::planner {

LoopNest tile_sort(const Group& group, int stage) {
  const Stage& sort = group.stage(stage);
  const StageConstraints& constraints = group.constraints(stage);
  const int sorted = sort.scan_axis();
  bool asks_for_other = constraints.vector_axis.value_or(sorted) != sorted;
  for (int axis = 0; axis < sort.axis_count(); ++axis)
    asks_for_other |=
        constraints.unroll[axis] > 1 || (constraints.tile[axis] > 1 && axis != sorted);
  if (asks_for_other) {
    group.refuse(stage,
                 fmt::format("it is a sort, so its vectors run along {}, and it has no other "
                             "tile and no unrolling",
                             sort.axes[sorted].name));
  }

  LoopNest nest = group.nest(stage);
  nest.vector_axis = sorted;
  nest.lanes = native_lanes(sort, group.machine());
  nest.tile.assign(sort.axes.size(), 1);
  nest.tile[sorted] = nest.lanes;
  nest.unroll.assign(sort.axes.size(), 1);
  nest.order.resize(sort.axes.size());
  std::iota(nest.order.begin(), nest.order.end(), 0);
  std::ranges::stable_partition(nest.order, [&](int axis) { return axis != sorted; });
  auto next = constraints.order.begin();
  for (int& axis : nest.order) {
    if (std::ranges::count(constraints.order, axis) > 0) axis = *next++;
  }
  return nest;
}

void check_sorted_whole(const Group& group, std::string_view why) {
  const StageConstraints& constraints = group.constraints(group.root());
  const auto cuts = [](const std::vector<std::int64_t>& sizes) {
    return std::ranges::any_of(sizes, [](std::int64_t size) { return size != schedules::kWhole; });
  };
  if (std::ranges::any_of(constraints.blocks, cuts) || !group.members().empty() ||
      !constraints.parallel.value_or(std::vector<int>()).empty()) {
    group.refuse(group.root(),
                 fmt::format("{}, so it has no blocks to run in parallel or to fuse into", why));
  }
}

}  // namespace kiln::planner
