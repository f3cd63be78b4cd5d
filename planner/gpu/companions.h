// Groups with companions on a GPU. The root and those that are reduced along its axes keep their
// sums in registers, each warp with rows of its own. See planner/companions.h.
#pragma once

#include "planner/group.h"

namespace kiln::planner::gpu {

/// How many sums stay in registers for each of the root's rows, at most.
double carried_columns(const Group& group);

/// The loop nest of a crossing companion, with its tile cut so that all of the root's threads have
/// a share. Both have tiles, for the root's `block`.
LoopNest spread_over_threads(const Group& group, int companion, const Widths& block);

}  // namespace kiln::planner::gpu
