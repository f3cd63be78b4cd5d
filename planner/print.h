// What the planner's passes hand on, as text for KILN_DUMP=passes.
#pragma once

#include <string>

#include "planner/group.h"
#include "planner/scheduled_graph.h"

namespace kiln::planner {

std::string to_text(const Graph& graph, const Constraints& constraints);
std::string to_text(const Groups& groups);
std::string to_text(const ScheduledGraph& scheduled);

}  // namespace kiln::planner
