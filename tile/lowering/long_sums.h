// A float sum that goes through many blocks moves its state to an f64 total every few blocks, and
// takes it back before the last block. So its error does not grow with its length, and the blocks
// of a short sum, which the same code may be given, do nothing more than they would.
#pragma once

#include "tile/lowering/leaves.h"

namespace kiln::lowering {

/// The gate that is 1 if the stage's loops cut its reduced axes into more than kRunLength blocks.
Expr has_many_blocks(const planner::ScheduledGraph& scheduled, int number);

/// Whether a component of the stage's reduction has a total, if it goes through many blocks.
bool has_total(const planner::ScheduledGraph& scheduled, int number, int component);

/// Adds to the site what comes before the block that `progress` stands at. `box` has the free axes.
void update_totals(const planner::ScheduledGraph& scheduled, Leaves& leaves, int number,
                   const Box& box, const Progress& progress, const Site& site);

}  // namespace kiln::lowering
