// How a stage's block is shared among threads.
//
// A tile is one thread's share. If a product's inner axis has the tile that a tensor core takes at
// once, it is one warp's, and with kWarpgroupSide one warpgroup's. Neighbouring threads lie along
// the vector axis, each with `lanes` neighbouring elements. Unrolling is the number of steps whose
// loads are in flight: for a product, the stages of its pipeline.
#pragma once

#include "planner/footprint.h"
#include "planner/planning.h"

namespace kiln::planner::gpu {

/// What the stages of a group must agree on, for their results to stay in registers.
struct GroupStyle {
  bool is_chained = false;
  /// The bytes of the narrowest element that the group streams through memory.
  int element_bytes = 4;
  bool by_warpgroups = false;
};

int narrowest_element(const ScheduledGraph& scheduled, const Footprints& group);

/// Sets the stage's vector axis, tile, order and unrolling, for a block of `widths`.
void arrange_tile(Planning& planning, int stage, const Widths& widths, const GroupStyle& style);

}  // namespace kiln::planner::gpu
