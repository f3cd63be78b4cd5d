#include "planner/cpu/tile_cost.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/contraction.h"
#include "graph/rows.h"
#include "ir/algebra/build.h"
#include "planner/cpu/matrix_unit.h"
#include "planner/cpu/tile_shapes.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

// A scatter's lanes are known to differ if its position moves by less than this.
constexpr double kLongestScatterStep = 0x1p20;
// A tile that ends inside a panel of weights needs wider blocks, and shares cache lines.
constexpr double kSlowdownOfSplitPanels = 1.08;
// Weights in their usual panels are shared with other kernels, so another layout must gain this
// much.
constexpr double kSlowdownWithoutPanels = 1.25;

// The time to issue them, on ports of their own.
double issue_cycles(double instructions, double loads) {
  return std::max(instructions / kCosts.core.instructions_per_cycle,
                  loads / kCosts.core.loads_per_cycle);
}

double temporaries(double instructions) {
  if (instructions > kCosts.tile.long_term) return kCosts.tile.long_term_registers;
  return instructions > kCosts.tile.short_term ? kCosts.tile.short_term_registers : 0;
}

class TileModel {
 public:
  explicit TileModel(StageWork work) : work_(std::move(work)), stage_(work_.stage) {}

  [[nodiscard]] std::vector<TileOption> rank() const {
    const double slowdown = work_.forgoes_panels ? kSlowdownWithoutPanels : 1;
    std::vector<TileOption> options;
    for (std::vector<int>& tile : tile_shapes(work_)) {
      if (std::ranges::find(options, tile, &TileOption::tile) != options.end()) continue;
      const double cycles = total_cycles(tile) * slowdown;
      options.push_back({work_.vector_axis, std::move(tile), cycles});
    }
    std::ranges::stable_sort(options, {}, &TileOption::cycles);
    return options;
  }

 private:
  // Terms past the last full register go through the vector units, whose registers cannot hold all
  // the sums.
  [[nodiscard]] double matrix_cycles(const graph::Tensorization& unit,
                                     const std::vector<int>& tile) const {
    const targets::MatrixInstruction& instruction = *unit.instruction;
    const double count = work_.points(tile, ~std::uint64_t{0});
    const double loads = static_cast<double>(ir::ceil_div(tile[unit.row], instruction.shape.m)) +
                         work_.points(tile, 1ULL << work_.vector_axis);
    const Expr compensation = graph::compensation_in(stage_.reduction.components[0].element);
    const double trip = std::max(loads * instruction.cost.load,
                                 compensation ? work_.points(tile, compensation->indices) : 0);
    double cycles =
        static_cast<double>(work_.widths.back()) * trip + instruction.cost.tile +
        static_cast<double>(3 + 2 * (work_.widths.back() % instruction.depth())) * count;
    for (int axis = stage_.rank(); axis + 1 < stage_.axis_count(); ++axis)
      cycles *= static_cast<double>(work_.widths[axis]);
    const Load epilogue = load_of(work_.epilogue, tile, ~work_.reduced);
    return cycles + issue_cycles(epilogue.instructions, epilogue.loads);
  }

  // A few rows side by side keep memory busiest, each of them taken a few lines at a time.
  [[nodiscard]] double streaming_cycles(const std::vector<int>& tile) const {
    double bytes = 0;
    double streams = 0;
    for (const Work& item : work_.body) {
      if (item.streamed_bytes == 0) continue;
      bytes += item.streamed_bytes * work_.points(tile, item.axes);
      streams += work_.points(tile, item.axes & ~work_.reduced);
    }
    return streams == 0 ? 0
                        : bytes / kCosts.memory.stream_bytes_per_cycle *
                              (1 + kCosts.memory.stream_penalty *
                                       std::abs(std::log2(streams / kCosts.memory.best_streams)));
  }

  // For results that no cache of the core's own holds: writing them, and reading as much.
  [[nodiscard]] double writing_cycles(const std::vector<int>& tile) const {
    const double bytes = 2 * work_.written_bytes * work_.points(tile, ~std::uint64_t{0});
    // Only a tile of one row can write past the caches. A stencil gains more by sharing its rows.
    const bool forgoes_passing = work_.is_huge && work_.vector_axis >= 0 &&
                                 work_.points(tile, ~(1ULL << work_.vector_axis)) > 1 &&
                                 std::ranges::all_of(work_.overlaps, [](const auto& overlap) {
                                   return overlap.second == 0;
                                 });
    return bytes / kCosts.memory.stream_bytes_per_cycle *
           (work_.points(tile, work_.within_pages) > 1 ? kCosts.store.slowdown_of_shared_pages
                                                       : 1) *
           (forgoes_passing ? kCosts.store.slowdown_through_caches : 1);
  }

  // What is left of a tile's work once its rows have shared theirs. They hold it in registers.
  [[nodiscard]] double unshared_part(const std::vector<int>& tile, double vectors) const {
    double part = 1;
    for (const auto& [axis, overlap] : work_.overlaps) {
      if (overlap > 0 && tile[axis] > 1)
        part *= (1 - overlap * (1 - 1.0 / tile[axis])) *
                (1 + kCosts.tile.overlap_penalty * overlap * (vectors - 1));
    }
    return part;
  }

  // The region as the back end walks it, with the axes of a product's rows joined.
  [[nodiscard]] Widths joined_widths(const std::vector<int>& tile) const {
    Widths widths = work_.widths;
    int tiled = 0;
    while (tiled < stage_.rank() && (tiled == work_.vector_axis || tile[tiled] == 1)) ++tiled;
    if (!has(work_.rows, tiled) || !as_integer(stage_.axes[tiled].extent)) return widths;
    for (int axis = tiled - 1; axis >= 0; --axis) {
      if (axis == work_.vector_axis || widths[axis] == 1) continue;
      if (!has(work_.rows, axis) || widths[tiled] % tile[tiled] == 0 ||
          widths[tiled] > graph::kLongestJoinedRow)
        break;
      widths[tiled] *= std::exchange(widths[axis], 1);
      if (!as_integer(stage_.axes[axis].extent)) break;
    }
    return widths;
  }

  // Full tiles, and each combination of ragged edges.
  [[nodiscard]] double total_cycles(const std::vector<int>& full) const {
    const Widths widths = joined_widths(full);
    std::vector<int> tile = full;
    const std::function<double(int)> from = [&](int axis) -> double {
      if (axis == stage_.axis_count()) return tile_cycles(tile);
      if (has(work_.reduced, axis)) return from(axis + 1);
      const std::int64_t whole_tiles = widths[axis] / full[axis];
      double cycles = whole_tiles > 0 ? static_cast<double>(whole_tiles) * from(axis + 1) : 0;
      tile[axis] = static_cast<int>(widths[axis] % full[axis]);
      if (tile[axis] > 0) cycles += from(axis + 1) + kCosts.loop.partial_tile;
      tile[axis] = full[axis];
      return cycles;
    };
    double terms = 1;
    for (const std::int64_t width : work_.widths) terms *= static_cast<double>(width);
    return (from(0) + terms * work_.packing) *
           (has(work_.ragged, work_.vector_axis) ? kCosts.tile.slowdown_of_ragged_lanes : 1);
  }

  struct Load {
    double instructions = 0;
    double loads = 0;
    /// Vectors take more of the caches' bandwidth than broadcasts do.
    double traffic = 0;
  };

  [[nodiscard]] Load load_of(const std::vector<Work>& work, const std::vector<int>& tile,
                             std::uint64_t axes) const {
    Load load;
    for (const Work& item : work) {
      const double count = work_.points(tile, item.axes & axes);
      const bool transposed =
          item.row_axis >= 0 && tile[item.row_axis] % kCosts.load.transposed_rows == 0;
      const bool runs_on = item.is_interleaved && tile.back() == work_.widths.back();
      const double loads = runs_on ? kCosts.load.interleaved
                           : transposed
                               ? kCosts.load.transpose + kCosts.load.transpose_per_lane *
                                                             work_.lanes / tile[item.row_axis]
                               : item.loads;
      // What the innermost loop does not move is hoisted out of it.
      const std::uint64_t innermost = stage_.has_reduction()  ? work_.reduced
                                      : work_.vector_axis < 0 ? axes
                                                              : 1ULL << work_.vector_axis;
      const bool hoisted = &work == &work_.body && (item.axes & innermost) == 0;
      load.instructions += count * item.instructions * (hoisted ? kCosts.load.hoisted : 1);
      load.loads += count * loads * (hoisted ? kCosts.load.hoisted : 1);
      load.traffic +=
          hoisted ? 0
                  : count * loads *
                        (has(item.axes, work_.vector_axis) ? kCosts.load.vector_traffic : 1);
    }
    return load;
  }

  [[nodiscard]] double tile_cycles(const std::vector<int>& tile) const {
    if (work_.matrix_unit && is_matrix_tile(*work_.matrix_unit, tile))
      return matrix_cycles(*work_.matrix_unit, tile);
    const double count = work_.points(tile, ~std::uint64_t{0});
    const Load body = load_of(work_.body, tile, ~std::uint64_t{0});
    const double instructions = body.instructions + count * work_.step;
    double trip =
        std::max({issue_cycles(instructions, body.loads), work_.latency, streaming_cycles(tile)}) +
        kCosts.load.traffic * body.traffic + kCosts.loop.trip;
    const double most =
        kCosts.tile.most_instructions + kCosts.core.instructions_per_cycle * work_.latency;
    trip *= 1 + std::max(0.0, instructions - most) / most;
    if (!stage_.has_reduction()) {
      // A long chain of dependent instructions needs another vector beside it, and registers for
      // it.
      const double length =
          std::min(instructions / count, kCosts.tile.long_body) / kCosts.tile.long_body;
      const double room = work_.group.machine().vector_registers / kCosts.tile.registers_per_vector;
      const double vectors =
          work_.points(tile, work_.vector_axis < 0 ? 0 : 1ULL << work_.vector_axis);
      trip *= (1 + length * (kCosts.tile.lone_vector_penalty / vectors +
                             kCosts.tile.crowding_penalty * std::max(0.0, vectors - room))) *
              (1 + kCosts.tile.row_penalty * (count / vectors - 1)) * unshared_part(tile, vectors);
      return trip + writing_cycles(tile);
    }

    trip *=
        1 + kCosts.tile.spill_penalty * std::max(0.0, registers(tile, instructions / count) -
                                                          work_.group.machine().vector_registers);
    // Where a wider tile fits, it does as much with fewer rows.
    if (work_.vector_axis >= 0 && !has(work_.reduced, work_.vector_axis) &&
        work_.widths[work_.vector_axis] > std::int64_t{2} * work_.lanes &&
        work_.points(tile, ~(1ULL << work_.vector_axis)) > kCosts.tile.most_rows)
      trip *= kCosts.tile.slowdown_of_many_rows;
    if (work_.panel_width > 0 && tile[work_.vector_axis] > work_.panel_width &&
        tile[work_.vector_axis] % work_.panel_width != 0)
      trip *= kSlowdownOfSplitPanels;
    double trips = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (has(work_.reduced, axis))
        trips *= static_cast<double>(ir::ceil_div(work_.widths[axis], tile[axis]));
    }
    const Load epilogue = load_of(work_.epilogue, tile, ~work_.reduced);
    const double across_lanes =
        has(work_.reduced, work_.vector_axis)
            ? (count + work_.points(tile, ~work_.reduced) * std::log2(work_.lanes) *
                           kCosts.core.across_lanes) *
                  std::max(work_.step, work_.components()) / kCosts.core.instructions_per_cycle
            : 0;
    return trips * trip + issue_cycles(epilogue.instructions, epilogue.loads) + across_lanes +
           kCosts.loop.reduction;
  }

  // The accumulators, the loads that a row of the tile shares with the others, and temporaries.
  [[nodiscard]] double registers(const std::vector<int>& tile, double instructions_each) const {
    const double count = work_.points(tile, ~std::uint64_t{0});
    int innermost = -1;
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (work_.points(tile, 1ULL << axis) > 1 && (innermost < 0 || innermost != work_.vector_axis))
        innermost = axis;
    }
    double shared = 1;
    for (const Work& item : work_.body) {
      const double copies = work_.points(tile, item.axes);
      if (item.loads == 0 || copies == count || (item.axes & work_.reduced) == 0) continue;
      // Along a reduced vector axis, one vector's loads are done with before the next one's.
      if (has(item.axes, innermost)) shared += work_.points(tile, item.axes & ~work_.reduced);
    }
    // A compensation has sums of its own and a constant, and LLVM spills if none is left over.
    for (const Expr& element : stage_.elements()) {
      if (const Expr compensation = graph::compensation_in(element))
        shared += kCosts.tile.compensation_registers + work_.points(tile, compensation->indices);
    }
    return count * work_.components() + shared + temporaries(instructions_each);
  }

  StageWork work_;
  const Stage& stage_;
};

}  // namespace

std::string_view obstacle_to_vectors(const Stage& stage, int axis) {
  if (stage.reduction.sequential && stage.axes[axis].role != Role::free)
    return "its combiner is not known to be associative, or it must be reproducible, so it runs in "
           "order";
  if (stage.reduction.ordered && stage.axes[axis].role == Role::reduce &&
      axis != stage.axis_count() - 1) {
    return "its combiner takes terms in order, so only the last reduced axis can hold vectors";
  }
  const auto moves_evenly = [&](const Expr& coordinate) {
    const auto step = slope(coordinate, axis);
    return step && as_integer(*step).value_or(0) != 0 &&
           std::abs(static_cast<double>((*step)->value)) < kLongestScatterStep;
  };
  if (stage.is_scatter() && std::ranges::none_of(stage.position, moves_evenly)) {
    return "two lanes of the scatter might hit the same position";
  }
  return {};
}

std::vector<TileOption> rank_tiles(const Group& group, int stage, const RegionSize& size,
                                   int vector_axis) {
  return TileModel(describe_work(group, stage, size, vector_axis)).rank();
}

}  // namespace kiln::planner::cpu
