// Products on Hopper's warpgroups: when they are used, and their blocks and tiles.
#pragma once

#include "planner/gpu/products.h"
#include "planner/group.h"

namespace kiln::planner::gpu {

/// Whether the group's products go to warpgroups. They do wherever TMA can copy their operands,
/// unless the schedule or the tuner says otherwise.
bool choose_warpgroups(const Group& group, DecisionLog& log);

/// Turns a `block` that suits warps into one for warpgroups. The group's root is the `product`.
void block_for_warpgroups(const Group& group, const Product& product, Widths& block,
                          DecisionLog& log);

/// One warpgroup's share of each axis, for a block of `widths`.
Widths tile_for_warpgroups(const Group& group, int stage, const Widths& widths, bool is_chained,
                           DecisionLog& log);

}  // namespace kiln::planner::gpu
