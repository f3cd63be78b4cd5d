// Axes of one element, such as a batch of 1, which should make no difference to any decision.
//
// Such an axis is read at its index or at 0, as it happens, and a reduction that does not use its
// index lacks it. So compare positions with at_origin(), and count axes with long_rank().
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

inline bool is_unit(const Expr& extent) { return as_integer(extent) == 1; }
inline bool is_unit(const Axis& axis) { return is_unit(axis.extent); }

/// How many of the axes that are not reduced are not units.
int long_rank(const Stage& stage);

/// An expression of the stage's, with 0 for the index of each unit axis.
Expr at_origin(const Stage& stage, const Expr& expr);

/// Whether two positions in the stage's terms are the same.
bool are_same(const Stage& stage, std::span<const Expr> a, std::span<const Expr> b);

/// The tensor that the stage only repeats with unit axes added, or -1.
int with_units_added(const Graph& graph, const Stage& stage);

}  // namespace kiln::graph
