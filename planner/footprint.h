// How much of each stage and tensor one block of a root needs, in numbers for the typical sizes.
// Lowering infers the exact regions; this is for weighing choices.
#pragma once

#include <map>
#include <vector>

#include "planner/scheduled_graph.h"

namespace kiln::planner {

using Widths = std::vector<std::int64_t>;

/// Where one coordinate goes: the root's axes times `weights`, plus between `low` and `high`.
struct AccessRange {
  /// Empty when it may go anywhere.
  std::vector<double> weights;
  double low = 0;
  double high = 0;
  /// The root's axis that it always equals, or -1.
  int exactly = -1;

  [[nodiscard]] bool follows(int axis) const { return !weights.empty() && weights[axis] != 0; }
  [[nodiscard]] double width(const Widths& block, std::int64_t extent) const;
};
using AccessRanges = std::vector<AccessRange>;

/// A root and the stages that run inside its blocks.
class Footprints {
 public:
  Footprints(const ScheduledGraph& scheduled, int root);

  /// All its consumers in the group must have been added.
  void add(int member);

  [[nodiscard]] int root() const { return stages_[0]; }
  /// The root, and then consumers before producers.
  [[nodiscard]] const std::vector<int>& stages() const { return stages_; }
  [[nodiscard]] bool contains(int stage) const { return axes_.contains(stage); }

  /// One for each of the stage's axes.
  [[nodiscard]] const AccessRanges& axes(int stage) const { return axes_.at(stage); }
  /// For each tensor that the stage reads, one for each dimension.
  [[nodiscard]] const std::map<int, AccessRanges>& reads(int stage) const {
    return reads_.at(stage);
  }

  [[nodiscard]] bool follows(int stage, int root_axis) const;
  /// Whether blocks of the root's axis cut the stage into parts that cover it once.
  [[nodiscard]] bool is_partitioned_by(int stage, int root_axis) const;
  [[nodiscard]] Widths widths(int stage, const Widths& block) const;

 private:
  void record(int stage, AccessRanges axes);

  const ScheduledGraph* scheduled_;
  std::vector<int> stages_;
  std::map<int, AccessRanges> axes_;
  std::map<int, std::map<int, AccessRanges>> reads_;
};

}  // namespace kiln::planner
