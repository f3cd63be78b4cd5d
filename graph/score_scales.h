// Taking a constant scale off the scores of an online softmax.
//
// exp(c * a - max(c * a)) is exp(c * (a - max(a))) for a positive c. A back end multiplies the
// exponential's operand by a constant anyway, so there the scale costs nothing. The subtraction
// comes first, which keeps the greatest weight at exactly 1 however large the scores are.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// Does so wherever the scores and their maximum reach nothing but the weights. It must precede
/// inlining, so that no schedule changes the result.
Graph fold_score_scales(Graph graph);

}  // namespace kiln::graph
