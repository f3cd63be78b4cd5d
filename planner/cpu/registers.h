// Choosing vector axes, register tiles, unrolling and the order of a stage's axes.
#pragma once

#include "planner/cpu/tile_cost.h"

namespace kiln::planner::cpu {

/// The stage's loop nest with all of those, for a stage that shares its vectors with no other.
LoopNest tile_stage(const Group& group, int stage, const RegionSize& size, DecisionLog& log);

/// The same for the stages of a group. Where it pays, they all take one of the root's axes for
/// their vectors, so that each finds its operands as it wants them.
class GroupTiler {
 public:
  /// `block` is the root's.
  GroupTiler(const Group& group, const Widths& block);

  /// That axis, or -1.
  int choose_shared_axis(DecisionLog& log) const;
  /// The stage's producers in the group must have their tiles.
  LoopNest tile(int stage, int shared_axis, DecisionLog& log) const;

 private:
  [[nodiscard]] double cycles_if_shared(int shared_axis) const;

  const Group& group_;
  std::map<int, RegionSize> sizes_;
  /// How often each stage runs for one block of the root's results.
  std::map<int, double> runs_;
};

}  // namespace kiln::planner::cpu
