// Keeping a whole constant in panels, as a product wants it, and not in rows.
//
// A packed copy holds what one stage reads, along that stage's axes. This holds the tensor itself,
// so any position can be read from it: `W(expert(t), k, j)`, or a row of a table that is also a
// product's operand. Its bytes depend on the tensor and the machine alone, so kernels share them.
#pragma once

#include <optional>

#include "planner/device_planner.h"
#include "planner/scheduled_graph.h"

namespace kiln::planner {

/// The order of a tensor's dimensions in panels: the others, the `depth` that a reduction runs
/// along, and last the one that is cut.
struct PanelOrder {
  std::vector<int> dimensions;
  int depth = 0;
};

/// The order that suits `read` in a stage whose first `rank` axes are free, and which has vectors
/// of `lanes` along one of them. Nothing if it is no constant, or if panels would not help.
std::optional<PanelOrder> panel_order(const Problem& problem, const Graph& graph, const Expr& read,
                                      int rank, int vector_axis, int lanes);

/// The width of the panels of a constant that has this type, and this extent across them.
int panel_width(const DevicePlanner& device, DType type, const Expr& extent, int lanes);

/// Makes the calls read from panels every constant that has such an order, and the tables that they
/// gather from if those are tied to one.
ScheduledGraph keep_constants_in_panels(ScheduledGraph scheduled, const DevicePlanner& device);

}  // namespace kiln::planner
