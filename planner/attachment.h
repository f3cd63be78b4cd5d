// Where among its host's loops each member of a group runs.
#pragma once

#include "planner/footprint.h"
#include "planner/planning.h"

namespace kiln::planner {

/// Sets each member's depth, and refuses a place where it would give a wrong result. The group's
/// loops must have been arranged.
void attach_members(Planning& planning, const Footprints& group,
                    const std::vector<std::vector<int>>& consumers);

/// Whether a member has to be LoopNest::untrimmed.
bool is_trimmed_in_two_ways(const ScheduledGraph& scheduled, const Footprints& group, int member);

}  // namespace kiln::planner
