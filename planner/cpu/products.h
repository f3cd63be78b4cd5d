// Blocks for reductions whose vectors run along a free axis, as a matrix product's do.
//
// One operand, the panel, is loaded as vectors and used again for every row; the other is
// broadcast. A block of the panel stays in the second-level cache while all the rows pass by, and
// each few rows stay in the first while the block does.
#pragma once

#include "planner/group.h"

namespace kiln::planner::cpu {

/// Whether the stage's register tile is an outer product, with a panel that is worth packing.
bool reuses_panel(const Group& group, int stage);

/// The outermost blocks of an outer product that runs by itself: one for each task.
Widths share_out_product(const Group& group, int number, DecisionLog& log);

/// Blocks the open axes of a region further, if its reduction needs that. `is_sized` says that the
/// region's free axes have been cut to the panel's size already.
LoopNest block_for_caches(const Group& group, int number, const Widths& region, bool is_sized,
                          DecisionLog& log);

}  // namespace kiln::planner::cpu
