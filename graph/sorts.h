// What the passes know of how a sort is done.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// An i32 or i64 that sorts as `key` does. All zeros give one value, and so do all NaNs.
Expr ordinal(const Expr& key);

/// To find the least `count` keys of a row, a CPU deals the keys out to this many groups, a
/// multiple of kGroupUnit, provided that each gets kLeastKeysOfAGroup. Otherwise it sorts them all.
Expr selection_groups(const Expr& count);
inline constexpr int kGroupUnit = 32;
inline constexpr int kLeastKeysOfAGroup = 3;

/// About how many comparisons it takes to find the least `count` of `length` keys in order: a
/// merge sort of those, and one for each of the others.
double comparisons_to_sort(double length, double count);

}  // namespace kiln::graph
