// Symbolic interval arithmetic: where an index expression goes while its indices cross a box.
#pragma once

#include <span>

#include "ir/algebra/facts.h"

namespace kiln::ir {

/// Both ends belong to it. An end is nothing where no bound is known.
struct Interval {
  Expr low;
  Expr high;
};

/// Index n crosses `box[n]`, and the result is in the terms of those ranges alone. A smaller box
/// never gives a larger interval. A loaded value counts as unknown, unless `allow_loads` is set and
/// the box holds only one value of each index that it uses.
Interval interval_of(const Expr& expr, std::span<const Range> box, bool allow_loads = false);

}  // namespace kiln::ir
