// The partial sums of the companions that cross a root. See planner/companions.h.

#pragma once

#include "tile/lowering/computes.h"

namespace kiln::lowering {

class CrossingSums {
 public:
  /// The root must be split along the crossed axis. Gives each crossing companion among `members` a
  /// copy of its result for each part.
  CrossingSums(const planner::ScheduledGraph& scheduled, Storage& storage, int root,
               std::span<const int> members);

  [[nodiscard]] bool contains(int stage) const { return copies_.contains(stage); }
  [[nodiscard]] const Expr& parts() const { return parts_; }
  /// Of the crossed axis's blocks: how many one part takes, and the one that it takes in a turn.
  [[nodiscard]] Expr turns(const Expr& part) const;
  [[nodiscard]] Expr block(const Expr& part, const Expr& turn) const;

  /// Sets to zero what one part adds to while the root's axes cross `box`.
  void clear(const Expr& part, const Box& box, const Site& site) const;
  /// With which a companion adds one block to a part's copy.
  [[nodiscard]] Progress progress(int stage, const Expr& part) const;
  /// Adds up the parts in order, and gives the companions' results.
  void merge(ComputeBuilder& computes, const Site& site) const;

 private:
  void merge(int stage, int axis, Box box, ComputeBuilder& computes, const Site& site) const;

  const planner::ScheduledGraph& scheduled_;
  Storage& storage_;
  const planner::LoopNest& root_;
  Expr blocks_;
  Expr parts_ = ir::integer(1);
  std::map<int, View> copies_;
};

}  // namespace kiln::lowering
