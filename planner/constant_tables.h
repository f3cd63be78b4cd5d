// Constant folding inside the stages of a call. A part of an expression that depends only on
// constants, such as a batch norm's `sqrt(var(c) + eps)`, becomes a table that binding fills.
#pragma once

#include "planner/device_planner.h"
#include "planner/scheduled_graph.h"

namespace kiln::planner {

/// `packer` is as in planner/folding.h.
ScheduledGraph tabulate_constants(ScheduledGraph scheduled, const DevicePlanner& device,
                                  const ScheduledGraph* packer);

}  // namespace kiln::planner
