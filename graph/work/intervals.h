// Interval arithmetic at known sizes, and counting the points of a box that meet some conditions.
#pragma once

#include <cstdint>
#include <span>

#include "ir/expr.h"

namespace kiln::analysis {

using ir::Expr;

/// The integers from `low` to `high`, both included. False is 0 and true is 1.
struct Interval {
  double low = 0;
  double high = 0;

  [[nodiscard]] double length() const { return high < low ? 0 : high - low + 1; }
};

/// The bounds of an integer or a condition, while index n ranges over `box[n]`. A loaded value may
/// be anything that its type holds. With one point and no load, the answer is exact.
Interval interval_of(const Expr& expr, std::span<const Interval> box,
                     std::span<const std::int64_t> sizes);

/// The fraction of the box's points at which all the conditions hold. It is exact for a border of
/// up to about 100,000 points, and close beyond that.
double fraction_where(std::span<const Expr> conditions, std::span<const Interval> box,
                      std::span<const std::int64_t> sizes);

}  // namespace kiln::analysis
