// A group's loops on a GPU. The root's parallel blocks are thread blocks.
#pragma once

#include "planner/group.h"

namespace kiln::planner::gpu {

/// Completes the nest of every stage in the group, whose blocks are as their constraints say.
Group arrange_loops(Group group, DecisionLog& log);

}  // namespace kiln::planner::gpu
