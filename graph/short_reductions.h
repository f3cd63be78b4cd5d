// Reductions over a few terms are better off as plain expressions, which fuse with anything.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// Whether the stage reduces over a few terms of a known count.
bool is_short(const Stage& stage);

/// Removes the reduction of such a stage and its reduced axes, and puts the terms in `value`.
void unroll_reduction(Stage& stage, Expr& value);

}  // namespace kiln::graph
