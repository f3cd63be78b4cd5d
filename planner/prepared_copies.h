// What the passes that add stages to a scheduled graph have in common.
#pragma once

#include "planner/device_planner.h"
#include "planner/scheduled_graph.h"

namespace kiln::planner {

/// Adds a stage that stores `value`, and that no schedule names. Gives its number, which the caller
/// must put in the sequence. `layout.axes` plays no part.
int add_copy(ScheduledGraph& scheduled, std::string name, Stage stage, const Expr& value,
             const CopyLayout& layout, const DevicePlanner& device);

/// The same at binding, after all else that is done there.
int add_prepared_copy(ScheduledGraph& scheduled, std::string name, std::vector<Axis> axes,
                      const Expr& value, const CopyLayout& layout, const DevicePlanner& device);

/// The stages that calls run, in order.
std::vector<int> stages_of_calls(const ScheduledGraph& scheduled);

}  // namespace kiln::planner
