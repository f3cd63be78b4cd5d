// Packed copies of operands. Each becomes a stage of its own, with the operand's expression as its
// value, so that a prologue is evaluated on the way.
#pragma once

#include "planner/device_planner.h"
#include "planner/scheduled_graph.h"

namespace kiln::planner {

/// Joins the groups of `graph` into one schedule, with a new stage for each operand that is worth
/// copying into a better layout. `order` has the stages as they are to run.
ScheduledGraph pack_operands(const Problem& problem, const Graph& graph, const Groups& groups,
                             std::span<const int> order, const DevicePlanner& device,
                             DecisionLog& log);

}  // namespace kiln::planner
