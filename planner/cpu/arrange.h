// Choosing a group's blocks: which go to different threads, and which are for the caches.
#pragma once

#include "planner/group.h"

namespace kiln::planner::cpu {

/// Completes the nest of every stage in the group, except for the members' depths.
Group arrange_loops(Group group, DecisionLog& log);

}  // namespace kiln::planner::cpu
