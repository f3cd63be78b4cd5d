// Attention, and whatever has its shape: a product gives a score for each pair of two long axes,
// maps turn the scores into weights, and a second product sums one of the axes away.
//
// The forward pass never stores the scores, and the backward pass should not either. So they are
// the one kind of product that is computed again.
#pragma once

#include "dsl/gradient/graph.h"

namespace kiln::gradient {

/// Sets Stage::pairwise from the scores to the weights, if there is a softmax between them or both
/// axes have the same size by name.
void mark_pairs(Graph& graph);

/// `element`, reading new copies of its pairwise stages. Two sums that share their scores would
/// have to store them, so the copy of the scores is marked `recompute`.
Expr with_own_pairs(Graph& graph, const Expr& element);

/// `element`, reading copies of its pairwise stages in which the dimensions at `bound` come last.
/// A sum over the queries then has scores of its own, which it can compute block by block in the
/// order that suits it.
Expr transposed(Graph& graph, const Expr& element, const Numbers& bound);

}  // namespace kiln::gradient
