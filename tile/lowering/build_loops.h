// The first pass of lowering: from stages to buffers and loops.
#pragma once

#include "planner/scheduled_graph.h"
#include "tile/lowering/grouped_module.h"

namespace kiln::lowering {

/// Gives each stored tensor a buffer, and each fusion group its loops. Buffers have no offsets yet.
GroupedModule build_loops(const planner::ScheduledGraph& scheduled);

}  // namespace kiln::lowering
