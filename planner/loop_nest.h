// How one stage's loops are arranged: where it runs, its blocks, and its register tile.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/tensorization.h"
#include "schedules/directives.h"

namespace kiln::planner {

struct BlockLoop {
  int axis;
  /// 0 for the axis's outermost block loop, and kSplitLevel for the loop over a split's parts.
  int level;
  /// kWhole for a loop of one trip, which is never emitted. For a split, the number of parts.
  std::int64_t size;
  bool parallel;
};
inline constexpr int kSplitLevel = -1;

enum class Place : std::uint8_t {
  none,    ///< It has no loops: it is an input, or was removed from the graph.
  memory,  ///< It runs by itself, and is the root of a group.
  fused,   ///< It runs inside `depth` of the block loops of `host`, on the part needed there.
};

struct LoopNest {
  Place place = Place::none;
  int host = -1;
  int depth = 0;
  /// Fused, but needed outside its group too, so written to memory block by block.
  bool stored = false;
  /// If so, the host's axis whose blocks each free axis takes, or -1. A companion lists all axes.
  std::vector<int> shares;
  /// A reduction that advances with its host's, block by block.
  bool online = false;
  /// A reduction that blocks of its host compute overlapping parts of, and whose mask would start
  /// and end its loops at other places in each. It visits every term, so that all group them alike.
  bool untrimmed = false;

  /// For each axis, at least one size, outermost first.
  std::vector<std::vector<std::int64_t>> blocks;
  std::vector<int> order;
  std::vector<int> parallel;
  /// Whether a GPU's thread blocks each take several blocks. Nothing where there is no such choice.
  std::optional<bool> persistent;
  /// A parallel axis, and how many of its neighbouring blocks form a cluster.
  int cluster_axis = -1;
  int cluster_blocks = 1;
  int split_axis = -1;
  std::int64_t parts = 1;

  int vector_axis = -1;
  int lanes = 1;
  std::vector<int> tile;
  std::vector<int> unroll;
  /// The matrix instruction that its tile runs on, if any. The planner's last pass sets this and
  /// the next, which tile::Compute describes.
  std::optional<graph::Tensorization> tensorization;
  int pipeline_stages = 1;

  /// Whether its results go straight to memory. Nothing where there is no such choice.
  std::optional<bool> past_cache;

  /// A staged copy of an operand keeps its dimensions in order. With a `panel_width`, it is cut
  /// along its vector axis into panels that lie one after another, each with all of the last
  /// `panel_depth` dimensions.
  bool is_copy = false;
  int panel_width = 0;
  int panel_depth = 0;
  std::vector<schedules::Staging> stagings;

  [[nodiscard]] bool has_loops() const { return place == Place::memory || place == Place::fused; }
  /// Whether its results live in one worker's own memory.
  [[nodiscard]] bool is_local() const { return place == Place::fused && !stored; }
  /// Outermost first: the parallel ones, then level by level in `order`.
  [[nodiscard]] std::vector<BlockLoop> loops() const;
  [[nodiscard]] int parallel_depth() const {
    return static_cast<int>(parallel.size()) + (split_axis >= 0 ? 1 : 0);
  }
  /// How many of `loops()` enclose the inside of this one.
  [[nodiscard]] int depth_inside(int axis, int level) const;
  /// The last in `order` of the axes that follow a stage's `rank` free ones, or -1.
  [[nodiscard]] int innermost_reduced_axis(int rank) const;
  /// The dimension of a result of this rank whose neighbours are next to each other, or -1.
  [[nodiscard]] int inner_dimension(int rank) const;
};

}  // namespace kiln::planner
