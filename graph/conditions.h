// What a condition says about positions, however many tensors it has passed through.
//
// A mask is often a tensor of its own: a comparison that is stored, viewed, negated, cast to
// numbers and compared again. Loops are trimmed by the comparison that it started as.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// The value of a read in the reader's terms, or nothing for an input or a scatter. It may have
/// the accumulators of the stage that computes it.
Expr definition_of(const Graph& graph, const Expr& read);

/// The number that `expr` is everywhere, if a double holds it exactly.
std::optional<double> constant_value(const Graph& graph, const Expr& expr);

/// Comparisons of i64 that hold wherever `condition` and `facts` do.
std::vector<Expr> implied_comparisons(const Graph& graph, const Expr& condition,
                                      const ir::Facts& facts);

}  // namespace kiln::graph
