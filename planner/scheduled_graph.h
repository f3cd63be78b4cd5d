// A complete schedule, bound to its graph: what planning gives and lowering takes.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"
#include "planner/planner.h"

namespace kiln::planner {

using graph::Axis;
using graph::Component;
using graph::find_all;
using graph::Graph;
using graph::reads_in;
using graph::Reduction;
using graph::Result;
using graph::Role;
using graph::Stage;
using ir::Expr;
using ir::Op;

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
  none,     ///< An input, a stage that nothing needs, or one that is not yet placed.
  inlined,  ///< Its expression stands wherever it was read.
  unread,   ///< It was to be stored, but every read of it was simplified away.
  merged,   ///< It shares the loops and registers of `host`.
  memory,   ///< It runs by itself, and is the root of a group.
  fused,    ///< It runs inside `depth` of the block loops of `host`, on the part needed there.
};

/// How one stage's loops are arranged.
struct LoopNest {
  Place place = Place::none;
  int host = -1;
  int depth = 0;
  /// Fused, but needed outside its group too, so written to memory block by block.
  bool stored = false;
  /// If so: for each free axis, the host's axis whose blocks it takes, or -1 for all of itself.
  std::vector<int> shares;
  /// A reduction that advances with its host's, block by block.
  bool online = false;
  /// A reduction that blocks of its host compute overlapping parts of, and whose mask would start
  /// and end its loops at other places in each. It visits every term, so that all group them alike.
  bool untrimmed = false;
  /// Computed once, when the constant inputs are bound.
  bool prepared = false;

  /// For each axis, at least one size, outermost first.
  std::vector<std::vector<std::int64_t>> blocks;
  std::vector<int> order;
  std::vector<int> parallel;
  int split_axis = -1;
  std::int64_t parts = 1;

  int vector_axis = -1;
  int lanes = 1;
  std::vector<int> tile;
  std::vector<int> unroll;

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
};

struct ScheduledGraph {
  Problem problem;
  Graph graph;
  /// One for each stage.
  std::vector<LoopNest> nests;
  /// The stages that have loops, producers first.
  std::vector<int> sequence;

  /// The value of arithmetic on sizes that the schedule is made for.
  [[nodiscard]] std::int64_t typical(const Expr& expr) const;
  /// A stage's typical extents, none below 1.
  [[nodiscard]] std::vector<std::int64_t> typical_extents(int stage) const;
  [[nodiscard]] double typical_elements(int tensor) const;
  /// The stage in whose loops this one runs, and which runs in no other's.
  [[nodiscard]] int root_of(int stage) const;
  /// The depth among the loops of `host` at which a stage runs, or -1 if it is not inside them.
  [[nodiscard]] int depth_within(int stage, int host) const;
  [[nodiscard]] const LoopNest& nest_of(std::int64_t tensor) const {
    return nests[graph.tensors[tensor].home];
  }
  /// The dimension of a tensor whose neighbours are next to each other in memory, or -1.
  [[nodiscard]] int inner_dimension(int tensor) const;
};

}  // namespace kiln::planner
