// Where a scatter's updates go: into its tensor, or into copies and totals that are merged into it.
#pragma once

#include "tile/lowering/computes.h"

namespace kiln::lowering {

/// Lowers the scatter's scheduled loops over a box. Each computation at their bottom updates the
/// tensor, and is passed to the function to be changed.
using ScatterLoops = std::function<void(const Box&, const std::function<void(tile::Compute&)>&)>;

/// Adds the scatter's statements to `block`, which is at the top level. It changes its tensor only
/// where `may_write` holds.
void lower_scatter(const planner::ScheduledGraph& scheduled, Storage& storage, int scatter,
                   const Expr& may_write, const ScatterLoops& loops, tile::Block& block);

}  // namespace kiln::lowering
