// What the user's schedule requires of each stage's loops. Nothing changes it once it is resolved.
#pragma once

#include "planner/decisions.h"
#include "planner/placements.h"

namespace kiln::planner {

/// From the directives about one stage and about all that were merged into it, with numbers for
/// names and each `one_of` settled.
struct StageConstraints {
  /// Leaves everything open.
  explicit StageConstraints(const Stage& stage)
      : blocks(stage.axes.size()), tile(stage.axes.size()), unroll(stage.axes.size()) {}

  /// Where the schedule mentions the stage, for errors.
  std::string source;
  /// As in StagePlacement. What lies between a fused stage and its consumer is fused there too.
  std::optional<schedules::Placement::Kind> placement;
  int consumer = -1;
  bool keep = false;
  /// A loop of `consumer`, with its axis by position.
  std::optional<schedules::LoopName> at;

  /// For each axis; empty or 0 where open.
  std::vector<std::vector<std::int64_t>> blocks;
  std::vector<int> tile;
  std::vector<int> unroll;
  std::vector<int> order;
  std::optional<std::vector<int>> parallel;
  std::optional<bool> persistent;
  int cluster_axis = -1;
  int cluster_blocks = 0;
  std::optional<int> vector_axis;
  int split_axis = -1;
  std::int64_t parts = 0;
  /// With tensors by number and axes by position.
  std::vector<schedules::Staging> stagings;
  std::optional<bool> past_cache;

  [[nodiscard]] bool must_fuse() const { return placement == schedules::Placement::Kind::fused; }
};

/// One for each stage.
using Constraints = std::vector<StageConstraints>;

/// Finds the axes that the directives name, in the graph that inlining and merging have left.
Constraints resolve_constraints(const Graph& graph, const Placements& placements, DecisionLog& log);

}  // namespace kiln::planner
