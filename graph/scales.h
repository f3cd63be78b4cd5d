// Moving the scales of quantised operands out of sums: x(k) * (q(k, j) * scale(j)) then costs one
// multiplication for each result, and not one for each term.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// Multiplies each such sum by its scales once, at its end. It must follow inlining, which brings
/// an operand's definition into the sum.
Graph hoist_scales(Graph graph);

}  // namespace kiln::graph
