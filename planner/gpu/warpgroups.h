// Products on Hopper's warpgroups: when they are used, and their blocks and tiles.
#pragma once

#include "planner/footprint.h"
#include "planner/gpu/products.h"
#include "planner/planning.h"

namespace kiln::planner::gpu {

/// Whether the group's products go to warpgroups: only if the schedule or the tuner says so.
bool choose_warpgroups(Planning& planning, const Footprints& group);

/// Turns a `block` that suits warps into one for warpgroups. The group's root is the `product`.
void block_for_warpgroups(Planning& planning, const Footprints& group, const Product& product,
                          Widths& block);

/// One warpgroup's share of each axis, for a block of `widths`.
Widths tile_for_warpgroups(Planning& planning, int stage, const Widths& widths, bool is_chained);

}  // namespace kiln::planner::gpu
