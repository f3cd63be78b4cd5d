// Leaving a reduction that runs in order, once its state can no longer change.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// Back ends test for an exit once in so many terms.
inline constexpr int kTermsBetweenExits = 8;

/// A bool in the terms of a combiner, or nothing. If it holds of the state and of the next element,
/// the terms that remain along `index` leave every bit of the state as it is.
Expr exit_condition(const Reduction& reduction, int index);

}  // namespace kiln::graph
