// How a stage's block is shared among threads.
//
// A tile is one thread's share. If a product's inner axis has the tile that a tensor core takes at
// once, it is one warp's, and with `wgmma`'s one warpgroup's. Neighbouring threads lie along
// the vector axis, each with `lanes` neighbouring elements. Unrolling is the number of steps whose
// loads are in flight: for a product, the stages of its pipeline.
#pragma once

#include "planner/group.h"

namespace kiln::planner::gpu {

/// What the stages of a group must agree on, for their results to stay in registers.
struct GroupStyle {
  bool is_chained = false;
  /// The bytes of the narrowest element that the group streams through memory.
  int element_bytes = 4;
  bool by_warpgroups = false;
  /// The warps down the rows of a chained product.
  std::int64_t chained_warps = 1;
  bool is_decoding = false;
};

int narrowest_element(const Group& group, std::span<const int> stages);

/// For a block of `widths`; -1 if there is none.
int choose_vector_axis(const Group& group, int stage, const Widths& widths);

/// The stage's loop nest, which has its vector axis, with its tile, order and unrolling too.
LoopNest tile_stage(const Group& group, int stage, const Widths& widths, const GroupStyle& style,
                    DecisionLog& log);

}  // namespace kiln::planner::gpu
