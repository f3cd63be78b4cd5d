// A sort's stage becomes three statements: one computes its keys into a buffer, a tile::Sort sorts
// them, and one computes its results from the sorted keys or their positions.
#pragma once

#include "tile/lowering/computes.h"

namespace kiln::lowering {

/// Whether the stage is a sort that takes all of its rows at once, through the workspace, and has
/// no block loops. That is so on a GPU, and where threads share each row.
bool is_sorted_whole(const planner::ScheduledGraph& scheduled, int stage);

/// Any other goes through `box` a few rows at a time, so that they stay in a cache.
void lower_sort(const planner::ScheduledGraph& scheduled, Storage& storage,
                ComputeBuilder& computes, int stage, const Box& box, const Site& site);

}  // namespace kiln::lowering
