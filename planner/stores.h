// How results reach memory.
#pragma once

#include "planner/device_planner.h"
#include "planner/scheduled_graph.h"

namespace kiln::planner {

/// Decides which results are written past the caches, and which partial sums are kept in f64.
ScheduledGraph choose_stores(ScheduledGraph scheduled, const Groups& groups,
                             const DevicePlanner& device, DecisionLog& log);

}  // namespace kiln::planner
