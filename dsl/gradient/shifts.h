// Maxima that only keep exponentials in range.
#pragma once

#include "dsl/gradient/graph.h"

namespace kiln::gradient {

/// Whether `outputs` would be the same, in exact arithmetic, for any other values of the stage
/// `maximum`. Its gradient is then 0. That is so of the maximum in a softmax or a log-sum-exp.
bool cancels_out(const Graph& graph, int maximum, const Numbers& outputs);

}  // namespace kiln::gradient
