// A fusion group: a root stage, the producers that run inside its blocks, and their loop nests.
//
// A group is a value. The planner weighs a fusion by making the larger group and pricing it, and
// completes the loop nests of the one that it keeps.
#pragma once

#include <map>
#include <span>

#include "planner/access_ranges.h"
#include "planner/constraints.h"
#include "planner/loop_nest.h"

namespace kiln::planner {

/// The problem, the graph and the constraints must outlive it.
class Group {
 public:
  Group(const Problem& problem, const Graph& graph, int root, const StageConstraints& constraints,
        LoopNest nest = {.place = Place::memory});

  /// All of the member's consumers in the group must have been added.
  void add(int member, const StageConstraints& constraints, LoopNest nest);
  /// The same group in `extended`, a graph that also has `copy`, with that as one more member.
  [[nodiscard]] Group with_copy(const Graph& extended, int copy,
                                const StageConstraints& constraints, LoopNest nest) const;

  [[nodiscard]] const Problem& problem() const { return *problem_; }
  [[nodiscard]] const Machine& machine() const { return problem_->machine; }
  [[nodiscard]] const Graph& graph() const { return *graph_; }
  [[nodiscard]] const Stage& stage(int number) const { return graph_->stages[number]; }
  [[nodiscard]] const std::string& name(int number) const { return graph_->tensors[number].name; }

  [[nodiscard]] int root() const { return stages_[0]; }
  /// The root, and then consumers before producers.
  [[nodiscard]] const std::vector<int>& stages() const { return stages_; }
  /// All but the root.
  [[nodiscard]] std::span<const int> members() const { return std::span(stages_).subspan(1); }
  [[nodiscard]] bool contains(int stage) const { return entries_.contains(stage); }

  // These take a stage of the group.

  [[nodiscard]] const StageConstraints& constraints(int stage) const {
    return *entries_.at(stage).constraints;
  }
  [[nodiscard]] const LoopNest& nest(int stage) const { return entries_.at(stage).nest; }
  [[nodiscard]] LoopNest& nest(int stage) { return entries_.at(stage).nest; }
  /// The typical ones.
  [[nodiscard]] const Widths& extents(int stage) const { return entries_.at(stage).extents; }
  /// One for each of the stage's axes.
  [[nodiscard]] const AccessRanges& axes(int stage) const { return entries_.at(stage).axes; }
  /// For each tensor that the stage reads, one for each dimension.
  [[nodiscard]] const std::map<int, AccessRanges>& reads(int stage) const {
    return entries_.at(stage).reads;
  }
  [[nodiscard]] bool follows(int stage, int root_axis) const;
  /// Whether blocks of the root's axis cut the stage into parts that cover it once.
  [[nodiscard]] bool is_partitioned_by(int stage, int root_axis) const;
  /// What one block of the root needs of the stage.
  [[nodiscard]] Widths widths(int stage, const Widths& block) const;
  /// The depth among the loops of `host` at which the stage runs, or -1 if it is not inside them.
  [[nodiscard]] int depth_within(int stage, int host) const;
  /// Throws ErrorCode::schedule, with the place where the schedule mentions the stage.
  [[noreturn]] void refuse(int stage, std::string_view why) const;

  /// The widths of the root's outermost blocks, once it has blocks.
  [[nodiscard]] Widths outer_block() const;
  /// Whether a block of the root's axis changes what runs in the group, or who runs it.
  [[nodiscard]] bool is_blockable(int axis) const;

  // These take any tensor.

  [[nodiscard]] std::int64_t typical(const Expr& expr) const {
    return typical_value(*problem_, expr);
  }
  [[nodiscard]] double typical_elements(int tensor) const {
    return planner::typical_elements(*problem_, graph_->tensors[tensor]);
  }
  /// Whether a member keeps it in one worker's own memory.
  [[nodiscard]] bool is_local(std::int64_t tensor) const;
  /// See typical_stride().
  [[nodiscard]] double stride_along(const Expr& read, int axis) const;

 private:
  struct Entry {
    const StageConstraints* constraints;
    LoopNest nest;
    Widths extents;
    AccessRanges axes;
    std::map<int, AccessRanges> reads;
  };

  void record(int number, const StageConstraints& constraints, LoopNest nest, AccessRanges axes);

  const Problem* problem_;
  const Graph* graph_;
  std::vector<int> stages_;
  std::map<int, Entry> entries_;
};

/// Outermost blocks for a group's root, and what a cost model makes of them.
struct Blocking {
  /// One for each of the root's axes.
  Widths block;
  /// Infinite if the group cannot be blocked as the schedule asks.
  double cycles;
};

/// In the order in which they run.
using Groups = std::vector<Group>;

/// Whether different blocks of this axis may run at the same time, with no atomic updates.
bool is_parallelisable(const Stage& stage, int axis);

}  // namespace kiln::planner
