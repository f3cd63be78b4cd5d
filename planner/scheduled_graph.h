// A complete schedule, bound to its graph: what planning gives and lowering takes.
#pragma once

#include "planner/loop_nest.h"
#include "planner/sizes.h"

namespace kiln::planner {

struct ScheduledGraph {
  Problem problem;
  Graph graph;
  /// One for each stage.
  std::vector<LoopNest> nests;
  /// The stages that have loops. Groups run in their roots' order, and members in their own.
  std::vector<int> sequence;

  [[nodiscard]] std::int64_t typical(const Expr& expr) const {
    return typical_value(problem, expr);
  }
  [[nodiscard]] Widths typical_extents(int stage) const {
    return planner::typical_extents(problem, graph.stages[stage]);
  }
  [[nodiscard]] double typical_elements(int tensor) const {
    return planner::typical_elements(problem, graph.tensors[tensor]);
  }
  /// The stage in whose loops this one runs, and which runs in no other's.
  [[nodiscard]] int root_of(int stage) const;
  /// The depth among the loops of `host` at which a stage runs, or -1 if it is not inside them.
  [[nodiscard]] int depth_within(int stage, int host) const;
  [[nodiscard]] const LoopNest& nest_of(std::int64_t tensor) const {
    return nests[graph.tensors[tensor].producer];
  }
  [[nodiscard]] int inner_dimension(int tensor) const;
  /// See typical_stride().
  [[nodiscard]] double stride_along(const Expr& read, int axis) const;
};

}  // namespace kiln::planner
