// Whether related sums run in one group, so that each block of what they share is computed once and
// never stored. Halide has `compute_with` for this. Here it is `fuse_into` a stage that is no
// consumer. One sum is the group's root, and the others are its companions: see companions.h.

#pragma once

#include <functional>
#include <set>

#include "planner/decisions.h"
#include "planner/placements.h"
#include "planner/related_sums.h"

namespace kiln::planner {

/// The cost model's times for a graph's groups.
struct GroupTimes {
  /// For each stage, the group that it has ended up in, or -1.
  std::vector<int> group_of;
  std::vector<double> cycles;
};
/// Forms the groups as they would be with these sums joined.
using TimeGroups = std::function<GroupTimes(const std::vector<JointSums>&)>;

/// Those that the schedule asks for, and of those that it does not mention, the ones that gain.
std::vector<JointSums> choose_joint_sums(const Problem& problem, const Graph& graph,
                                         const Placements& placements, const TimeGroups& time,
                                         DecisionLog& log);

/// Keeps merging from tying joint sums to other stages, or to each other's results.
class MergeLimits {
 public:
  /// Of a graph in which nothing has been merged yet.
  MergeLimits(const Graph& graph, std::span<const JointSums> joints);
  /// Also keeps the stages that run at binding apart from those of calls.
  void separate_prepared(const Graph& graph);
  [[nodiscard]] bool allow(int stage, int host, bool is_only_consumer) const;

 private:
  /// For each stage: the sum that it is or follows, or the first of those it is shared with, or -1.
  std::vector<int> kinds_;
  /// For each stage, the roots of the joint sums that it has to wait for.
  std::vector<std::set<int>> awaited_;
  std::set<int> prepared_;
};

/// The same sums, as the stages and axes that they have been merged into.
std::vector<JointSums> after_merging(const Graph& graph, std::vector<JointSums> joints);

/// All stages, each after its producers, with joint sums side by side and otherwise by number. It
/// is shorter than the graph if there is no such order.
std::vector<int> running_order(const Graph& graph, std::span<const JointSums> joints);

}  // namespace kiln::planner
