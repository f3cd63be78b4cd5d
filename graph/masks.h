// The part of a reduced axis that a mask leaves, outside which every term changes nothing.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// Conditions such that, where any of them is false, `score` is -inf.
std::vector<Expr> masks_of_score(const Graph& graph, const Expr& score);

/// Conditions such that, where any of them is false, the term of the stage's first component
/// changes nothing, unless it is NaN.
std::vector<Expr> masks_of_terms(const Graph& graph, const Stage& stage);

/// What those masks imply of positions: comparisons of i64, by which loops are trimmed.
std::vector<Expr> comparisons_of_terms(const Graph& graph, const Stage& stage);

/// Whether each of `conditions` is one of `masks`, or always holds, inside the stage.
bool are_among(std::span<const Expr> conditions, std::span<const Expr> masks, const Stage& stage);

/// Drops the `c` of `c && score != -inf` if it is the score's own mask, so that it is read once.
Graph drop_implied_masks(Graph graph);

/// The range lies within the axis and is in terms of the stage's free axes. It may read tensors,
/// but only safely, and only those that `is_available` accepts. The mask stays in the terms, so any
/// wider range is right too.
ir::Range unmasked_range(const Graph& graph, int number, int axis,
                         const std::function<bool(int tensor)>& is_available);

}  // namespace kiln::graph
