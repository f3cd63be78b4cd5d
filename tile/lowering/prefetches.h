// Overlapping a block's arithmetic with the next block's trip to memory.
//
// A fused group works in phases: one reads its inputs, others compute on what is then in the cache.
// The hardware prefetches only during the first. So each phase asks for a share of what the next
// trip of the loop will touch, in proportion to the time that the phase takes. A lone phase
// whose tiles confuse the hardware asks for its own next tiles instead.
#pragma once

#include "planner/scheduled_graph.h"
#include "tile/lowering/grouped_module.h"

namespace kiln::lowering {

/// Fills in `Compute::prefetches`.
GroupedModule add_prefetches(GroupedModule lowered, const planner::ScheduledGraph& scheduled);

}  // namespace kiln::lowering
