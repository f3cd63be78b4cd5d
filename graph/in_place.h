// A scatter in place checks all of its positions before it writes any, so that a call which fails
// leaves the caller's tensor as it was.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// A scatter's position and its condition.
std::vector<Expr> targets_of(const Stage& scatter);

/// The tensor of which this one is a plain copy, or -1.
int copied_tensor(const Graph& graph, int tensor);

/// Whether the stage is a scatter that an output in place is made by, alone or in a chain.
bool is_scatter_in_place(const Graph& graph, int stage);

/// Whether the positions of such a scatter must be checked at run time, and depend on `producer`.
bool is_needed_for_check(const Graph& graph, int producer, int scatter);

}  // namespace kiln::graph
