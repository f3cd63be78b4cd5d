// A float sum that goes through many blocks moves its state to an f64 total every few blocks, and
// takes it back before the last block. So its error does not grow with its length. The same code
// may be called with a short sum, which then skips all of this.
#pragma once

#include "tile/lowering/computes.h"

namespace kiln::lowering {

/// The gate that is 1 if the stage's loops cut its reduced axes into more than kRunLength blocks.
Expr has_many_blocks(const planner::ScheduledGraph& scheduled, int number);

/// Whether a component of the stage's reduction has a total, if it goes through many blocks.
bool has_total(const planner::ScheduledGraph& scheduled, int number, int component);

/// Adds the flush that precedes the block that `progress` stands at. `box` has the free axes.
void flush_to_totals(const planner::ScheduledGraph& scheduled, ComputeBuilder& computes, int number,
                     const Box& box, const Progress& progress, const Site& site);

}  // namespace kiln::lowering
