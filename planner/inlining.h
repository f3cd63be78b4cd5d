// Which stages are worth computing again at each use, rather than stored.
#pragma once

#include "planner/decisions.h"
#include "planner/placements.h"

namespace kiln::planner {

/// Puts cheap or singly used expressions where they are read.
Graph inline_stages(Graph graph, const Problem& problem, const Placements& placements,
                    DecisionLog& log);

}  // namespace kiln::planner
