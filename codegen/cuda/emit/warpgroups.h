// One block of a product on Hopper's tensor cores, with `wgmma`.
#pragma once

#include "codegen/cuda/emit/thread_tile.h"

namespace kiln::cuda::codegen {

/// Adds the block's terms to `sums`, which has one variable for each of the thread's `points`, and
/// gives them new names. If it `stays_in_flight`, it waits only for the product before this one,
/// and the sums may be handed to the next but not read.
void emit_warpgroup_steps(ThreadTile& thread, std::span<const Point> points,
                          std::span<Variable> sums, bool stays_in_flight);

}  // namespace kiln::cuda::codegen
