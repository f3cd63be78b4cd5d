// Where among its host's loops each member of a group runs: Halide's `compute_at`.
#pragma once

#include "planner/group.h"

namespace kiln::planner {

/// Sets each member's depth, and refuses a place where it would give a wrong result. The group's
/// loops must have been arranged. `consumers` are those of each stage in the graph.
Group attach_members(Group group, const std::vector<std::vector<int>>& consumers);

/// Whether a member has to be LoopNest::untrimmed.
bool is_trimmed_in_two_ways(const Group& group, int member);

}  // namespace kiln::planner
