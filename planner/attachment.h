// Where among its host's loops each member of a group runs: Halide's `compute_at`.
#pragma once

#include "planner/group.h"

namespace kiln::planner {

/// Sets each member's depth, and refuses a place where it would give a wrong result. The group's
/// loops must have been arranged. `consumers` are those of each stage in the graph.
Group attach_members(Group group, const std::vector<std::vector<int>>& consumers);

/// Whether a maximum advances with the root's blocks.
bool is_online(const Group& group);

/// Whether the root's results need a stage once the parts of a split have ended, which is too late
/// for a member. Those that advance with the root are merged with it, and so are not needed.
bool is_needed_after_parts(const Group& group, int stage);

/// Whether a member has to be LoopNest::untrimmed.
bool is_trimmed_in_two_ways(const Group& group, int member);

}  // namespace kiln::planner
