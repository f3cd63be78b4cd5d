// A complete schedule as directives, which give the same schedule when they are planned again.
#pragma once

#include "planner/scheduled_graph.h"

namespace kiln::planner {

enum class Naming : std::uint8_t { by_number, by_name };

schedules::Directives describe(const ScheduledGraph& scheduled, Naming naming);

}  // namespace kiln::planner
