// The scores and weights of a softmax that the backward pass computes again. See pairs.h.
#pragma once

#include "dsl/gradient/graph.h"

namespace kiln::gradient {

/// The backward pass subtracts the forward pass's maximum from its own scores, and the exponential
/// magnifies any difference between the two. So all copies of the scores become reproducible sums.
void make_scores_reproducible(Graph& graph);

/// `value`, in which f32 weights are multiplied by the reciprocal of their total, and not divided.
/// That leaves one division for each row.
Expr by_reciprocals(Graph& graph, const Expr& value);

/// In the stages from `first` on, f32 weights under 2^-100 become 0, as they do in a streamed
/// forward pass. They would make subnormal products, which are slow.
void flush_tiny_weights(Graph& graph, int first);

}  // namespace kiln::gradient
