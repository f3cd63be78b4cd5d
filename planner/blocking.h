// Choosing a group's blocks: which go to different threads, and which are for the caches.
#pragma once

#include "planner/footprint.h"
#include "planner/planning.h"

namespace kiln::planner {

/// Completes the nest of every stage in the group, except for the members' depths.
void arrange_loops(Planning& planning, const Footprints& group);

/// The widths of the root's outermost blocks.
Widths outer_block(const ScheduledGraph& scheduled, int root);

/// Offers the tuner the block sizes round `size`, all multiples of `unit`.
std::int64_t choose_block(Planning& planning, int stage, std::string_view what, std::int64_t size,
                          std::int64_t extent, std::int64_t unit);

/// The block size near `size` that cuts `extent` most evenly, as a multiple of `unit`.
std::int64_t balanced(std::int64_t size, std::int64_t extent, std::int64_t unit);

}  // namespace kiln::planner
