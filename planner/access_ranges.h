// How much of a tensor one block of a group's root needs, in numbers for the typical sizes.
// Lowering infers the exact regions; these are for weighing choices.
#pragma once

#include <map>

#include "planner/sizes.h"

namespace kiln::planner {

/// Where one coordinate goes: the root's axes times `weights`, plus between `low` and `high`.
struct AccessRange {
  /// Empty when it may go anywhere.
  std::vector<double> weights;
  double low = 0;
  double high = 0;
  /// The root's axis that it always equals, or -1.
  int exactly = -1;

  [[nodiscard]] bool follows(int axis) const { return !weights.empty() && weights[axis] != 0; }
  /// How many of `extent` elements it covers, for a block of the root.
  [[nodiscard]] double width(const Widths& block, std::int64_t extent) const;
};

using AccessRanges = std::vector<AccessRange>;

/// Makes `ranges`, which may be empty, cover `more` too.
void widen(AccessRanges& ranges, const AccessRanges& more);

/// For each tensor that a stage reads, one range for each dimension. `axes` are the ranges of the
/// stage's own axes, in terms of `root_axes` many.
std::map<int, AccessRanges> ranges_of_reads(const Problem& problem, const Stage& stage,
                                            const AccessRanges& axes, std::size_t root_axes);

}  // namespace kiln::planner
