// Stages that share one loop nest, and keep their values in the same registers.
#pragma once

#include "planner/joint_sums.h"

namespace kiln::planner {

/// Gives one loop nest to a reduction and its epilogue, and to siblings that read the same data.
Graph merge_stages(Graph graph, const Placements& placements, const MergeLimits& limits,
                   DecisionLog& log);

}  // namespace kiln::planner
