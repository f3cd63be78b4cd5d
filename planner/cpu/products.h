// Blocks for reductions whose vectors run along a free axis, as a matrix product's do.
//
// One operand, the panel, is loaded as vectors and used again for every row; the other is
// broadcast. A block of the panel stays in the second-level cache while all the rows pass by, and
// each few rows stay in the first while the block does.
#pragma once

#include "planner/footprint.h"
#include "planner/planning.h"

namespace kiln::planner {

/// Whether the stage's register tile is an outer product, with a panel that is worth packing.
bool is_outer_product(const ScheduledGraph& scheduled, int stage);

/// The outermost blocks of an outer product that runs by itself: one for each task.
Widths share_out_product(Planning& planning, int number);

/// Blocks the open axes of a region further, if its reduction needs that. `is_sized` says that the
/// region's free axes have been cut to the panel's size already.
void block_for_caches(Planning& planning, int number, const Widths& region, bool is_sized);

}  // namespace kiln::planner
