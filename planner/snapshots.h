// Keeping an update in place when something still reads a little of what it overwrites.
#pragma once

#include "planner/device_planner.h"
#include "planner/scheduled_graph.h"

namespace kiln::planner {

/// A tensor that is overwritten while a stage still needs it costs a copy of all of it. If such
/// stages read only slices, as a pivot's row and column are, those are copied beforehand instead.
ScheduledGraph take_snapshots(ScheduledGraph scheduled, const DevicePlanner& device);

}  // namespace kiln::planner
