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

bool reads_pairs(const Graph& graph, const Expr& expr);

/// `term`, reading new copies of its pairwise stages, with their products marked `recompute`. Each
/// gradient can then be computed by itself, block by block. Whether several share their blocks
/// instead is a matter of the schedule.
Masked with_own_pairs(Graph& graph, Masked term);

/// In a program that has only the copies of some pairwise stages, one copy of each takes its name.
void name_copies(Graph& graph);

/// `element`, reading copies of its pairwise stages in which the dimensions at `bound` come last.
/// A sum over the queries then has scores of its own, which it can compute block by block in the
/// order that suits it.
Expr transposed(Graph& graph, const Expr& element, const Numbers& bound);

}  // namespace kiln::gradient
