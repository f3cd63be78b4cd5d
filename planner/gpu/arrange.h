// A group's loops on a GPU. The root's parallel blocks are thread blocks.
#pragma once

#include "planner/footprint.h"
#include "planner/planning.h"

namespace kiln::planner::gpu {

/// Completes the nest of every stage in the group, whose blocks are as their wishes say.
void arrange_loops(Planning& planning, const Footprints& group);

}  // namespace kiln::planner::gpu
