// A sum takes at most kRunLength terms in their own type, and so does an element of a float
// scatter_add. One that may take more is summed in tile::Totals: a total for each element of the
// tensor if there are about as many updates, and else one for each update. The sizes of a call
// choose the route. Where one thread sees all updates in order, their positions are counted first,
// if that is cheap beside what it may save.
#pragma once

#include "tile/lowering/scatter_emitter.h"

namespace kiln::lowering {

/// The gate that is 1 if the scatter adds floats, and one element may take more than kRunLength.
Expr is_long_sum(const graph::Stage& scatter, const ScatterAxes& axes);

/// Lowers a scatter for which that gate, `is_long`, may be 1.
void lower_long_sum(const planner::ScheduledGraph& scheduled, Storage& storage, int scatter,
                    const Expr& may_write, const Expr& is_long, ScatterEmitter& emitter);

}  // namespace kiln::lowering
