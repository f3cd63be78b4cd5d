// Register tiles, ranked by a model of one core: its vector units, load ports and registers.
//
// The three ways to run a contraction all come out of this one choice. Vectors along an axis that
// one operand lacks give the outer product; along the reduced axis, the dot product; along an axis
// that all operands have, the lane-wise form.
#pragma once

#include "planner/group.h"

namespace kiln::planner::cpu {

struct TileOption {
  /// -1 for scalar code.
  int vector_axis;
  /// In elements, for each axis.
  std::vector<int> tile;
  /// For the whole region.
  double cycles;
};

/// The size of a stage's region, and that over which a staged copy would be reused.
struct RegionSize {
  Widths widths;
  Widths reuse;
};

/// Why vectors cannot run along the axis, or nothing if they can.
std::string_view obstacle_to_vectors(const Stage& stage, int axis);

/// The tiles with this vector axis that the stage's constraints allow, best first. Never empty.
std::vector<TileOption> rank_tiles(const Group& group, int stage, const RegionSize& size,
                                   int vector_axis);

}  // namespace kiln::planner::cpu
