// A split online softmax: what each part leaves in the workspace, and the merge of the parts.
#pragma once

#include <map>
#include <vector>

#include "graph/online_merge.h"
#include "tile/lowering/computes.h"

namespace kiln::lowering {

/// Whether the stage is split, and a maximum advances with it.
bool is_split_online(const planner::ScheduledGraph& scheduled, int stage);

class OnlineParts {
 public:
  /// Finds room for the parts of `root`.
  OnlineParts(const planner::ScheduledGraph& scheduled, Storage& storage, int root);

  /// Keeps what one part has for a box of the root. `states` are by stage, and then by component.
  void save(const Expr& part, const Box& box, const std::map<int, std::vector<View>>& states,
            const Site& site) const;
  /// Gives the root's results.
  void merge(ComputeBuilder& computes, const Site& site) const;

 private:
  [[nodiscard]] bool moves(std::size_t state, int axis) const;
  [[nodiscard]] std::vector<Expr> place_of(std::size_t state, const Expr& part, int depth) const;

  const planner::ScheduledGraph& scheduled_;
  Storage& storage_;
  int root_;
  const graph::Stage& stage_;
  graph::OnlineMerge merge_;
  /// For each state: its parts, and then the root's axes. One that does not move it has one point.
  std::vector<View> parts_;
};

}  // namespace kiln::lowering
