// The parts of computations that no schedule describes, such as copies and merges.
#pragma once

#include "tile/lowering/storage.h"

namespace kiln::lowering {

std::vector<Expr> indices_from(int first, int count);

/// The first `rank` axes are free, with vectors along the last of them, and the rest are reduced.
tile::Compute plain_loops(std::string name, const Box& box, int rank, int lanes, int depth);

/// The same over a box of a stage's free axes, and then over its parts if the box has one more.
tile::Compute plain_loops(const planner::ScheduledGraph& scheduled, int stage, const Box& box,
                          int depth);

}  // namespace kiln::lowering
