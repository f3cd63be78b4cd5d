// What a stage does for each vector along one axis, whatever its register tile.
#pragma once

#include <map>

#include "planner/cpu/tile_cost.h"

namespace kiln::planner::cpu {

/// Sets of axes are bit masks.
inline bool has(std::uint64_t axes, int axis) { return axis >= 0 && ((axes >> axis) & 1) != 0; }

/// Work that is done once for each point of the tile along `axes`.
struct Work {
  std::uint64_t axes;
  double instructions;
  double loads;
  /// For a read across rows: an axis along them, whose tile can turn a gather into a transpose.
  int row_axis = -1;
  /// It goes through short rows one after another, which a tile of whole rows takes as one.
  bool is_interleaved = false;
  /// For a reduction's read of something large that it uses only once: the bytes of one vector.
  double streamed_bytes = 0;
};

struct StageWork {
  const Group& group;
  int number;
  const Stage& stage;
  /// Those of the region.
  const Widths& widths;
  /// -1 for scalar code.
  int vector_axis;
  int lanes;

  std::uint64_t reduced = 0;
  /// Free axes along which a mask's loaded bounds change, so that neighbours do not share a loop.
  std::uint64_t ragged = 0;
  /// The axes that graph::is_row() holds for.
  std::uint64_t rows = 0;
  /// If a matrix unit can take the sum, given a tile that suits it.
  std::optional<graph::Tensorization> matrix_unit = {};

  /// In the innermost loop, and after a reduction.
  std::vector<Work> body = {};
  std::vector<Work> epilogue = {};
  /// The instructions that take in a term, the cycles that the next must wait for, and those of
  /// packing its operands.
  double step = 0;
  double latency = 0;
  double packing = 0;
  /// For each axis of a map: the share of a point's work that its neighbour has done already.
  std::map<int, double> overlaps = {};

  /// For large results: the bytes of one vector of each, and the axes whose steps stay in a page.
  double written_bytes = 0;
  std::uint64_t within_pages = 0;
  bool is_huge = false;

  /// That of the packed constants that are loaded as vectors, or 0.
  int panel_width = 0;
  /// It is a matrix product with many weights, but has no vectors along its rows of results.
  bool forgoes_panels = false;

  /// The vectors or scalars that a tile has along `axes`.
  [[nodiscard]] double points(const std::vector<int>& tile, std::uint64_t axes) const;
  [[nodiscard]] double components() const {
    return static_cast<double>(stage.reduction.components.size());
  }
};

/// The group and the size must outlive it.
StageWork describe_work(const Group& group, int stage, const RegionSize& size, int vector_axis);

}  // namespace kiln::planner::cpu
