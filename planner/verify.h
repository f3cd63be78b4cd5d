// The scheduled graph's verifier.
#pragma once

#include "planner/scheduled_graph.h"

namespace kiln::planner {

/// Throws an internal error unless the graph is valid, each live stage has a loop nest that fits
/// it, and producers run before their consumers.
void verify(const ScheduledGraph& scheduled);

}  // namespace kiln::planner
