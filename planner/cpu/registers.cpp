#include "planner/cpu/registers.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

#include "graph/combiners.h"
#include "ir/algebra/build.h"
#include "planner/costs.h"
#include "planner/cpu/packing.h"
#include "planner/sorts.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

// The tuner is offered what the model puts within these factors of the best.
constexpr double kCloseTile = 1.5;
constexpr double kCloseVectorAxis = 2;
constexpr double kCloseSharedAxis = 1.6;
// A group's stages do not share their vectors along a shorter axis.
constexpr std::int64_t kShortestSharedAxis = 4;
// A knob's value for a tile has its extents as digits in this base.
constexpr std::uint64_t kTileCodeBase = 1000;
constexpr std::size_t kTilesOffered = 8;
constexpr int kMostPoints = 256;

bool keeps_terms_in_order(const Reduction& reduction) {
  for (int n = 0; n < std::ssize(reduction.components); ++n) {
    if (!graph::merges_by(reduction.components[n].merge->op, reduction, n)) return true;
  }
  return false;
}

std::vector<int> allowed_vector_axes(const Group& group, int number, const Widths& widths) {
  const Stage& stage = group.stage(number);
  const StageConstraints& constraints = group.constraints(number);
  std::optional<int> given = constraints.vector_axis;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (constraints.tile[axis] <= 1 || (stage.axes[axis].role == Role::free && !stage.is_scatter()))
      continue;
    if (given.value_or(axis) != axis) {
      group.refuse(
          number, fmt::format("{} can be tiled only as the vector axis{}", stage.axes[axis].name,
                              stage.is_scatter() ? ", since a scatter's updates are made one by one"
                                                 : "; use unroll"));
    }
    given = axis;
  }
  if (given) {
    const std::string_view obstacle = *given < 0 ? "" : obstacle_to_vectors(stage, *given);
    if (!obstacle.empty())
      group.refuse(number, fmt::format("it cannot be vectorised along {}: {}",
                                       stage.axes[*given].name, obstacle));
    return {*given};
  }
  std::vector<int> axes;
  for (int axis = stage.axis_count() - 1; axis >= 0; --axis) {
    // A size that is read at run time may be larger than is typical.
    const bool is_long =
        widths[axis] > 1 || (axis >= stage.rank() - 1 && !as_integer(stage.axes[axis].extent));
    if (is_long && constraints.tile[axis] != 1 && obstacle_to_vectors(stage, axis).empty())
      axes.push_back(axis);
  }
  axes.push_back(-1);
  return axes;
}

// The best tile for each vector axis that is allowed, best first.
std::vector<TileOption> rank_vector_axes(const Group& group, int stage, const RegionSize& size) {
  if (group.stage(stage).is_sort()) return {{group.stage(stage).scan_axis(), {}, 0}};
  std::vector<TileOption> options;
  for (const int axis : allowed_vector_axes(group, stage, size.widths))
    options.push_back(rank_tiles(group, stage, size, axis)[0]);
  std::ranges::stable_sort(options, {}, &TileOption::cycles);
  return options;
}

LoopNest choose_tile(LoopNest nest, const Group& group, int number, const RegionSize& size,
                     int vector_axis, DecisionLog& log) {
  const Stage& stage = group.stage(number);
  std::vector<TileOption> options = rank_tiles(group, number, size, vector_axis);
  options.resize(std::min(options.size(), kTilesOffered));
  std::vector<std::int64_t> codes;
  for (const TileOption& option : options) {
    std::uint64_t code = 0;
    for (const int extent : option.tile) code = code * kTileCodeBase + extent;
    if (option.cycles <= kCloseTile * options[0].cycles)
      codes.push_back(static_cast<std::int64_t>(code));
  }
  nest.tile =
      options[std::ranges::find(codes, log.choose(number, "tile", codes)) - codes.begin()].tile;

  nest.vector_axis = vector_axis >= 0 && nest.tile[vector_axis] > 1 ? vector_axis : -1;
  nest.lanes = 1;
  if (nest.vector_axis >= 0) {
    int& tile = nest.tile[vector_axis];
    nest.lanes = std::min(native_lanes(stage, group.machine()),
                          static_cast<int>(std::bit_ceil(static_cast<unsigned>(tile))));
    // Several vectors at once would reorder the terms of a scan or of the user's combiner.
    const bool in_order = stage.axes[vector_axis].role == Role::scan ||
                          (stage.reduction.ordered && stage.axes[vector_axis].role == Role::reduce);
    tile = in_order ? nest.lanes : static_cast<int>(ir::round_up(tile, nest.lanes));
  }
  return nest;
}

LoopNest choose_order(LoopNest nest, const Group& group, int number, const Widths& widths) {
  const Stage& stage = group.stage(number);
  const bool fixed = keeps_terms_in_order(stage.reduction);
  nest.order.clear();
  for (int axis = 0; axis < stage.axis_count(); ++axis) nest.order.push_back(axis);
  // Free axes, then the others; in each kind the vectors' goes innermost, or else the longest.
  const auto key = [&](int axis) {
    const bool is_free = stage.axes[axis].role == Role::free;
    const bool longest =
        !is_free && widths[axis] == *std::max_element(widths.begin() + std::min(stage.rank(), axis),
                                                      widths.end());
    return std::tuple(!is_free, (is_free || !fixed) && axis == nest.vector_axis, !fixed && longest);
  };
  std::ranges::stable_sort(nest.order, {}, key);

  // The axes that the schedule lists take, in its order, the places that they have by default.
  const std::vector<int>& given = group.constraints(number).order;
  auto next = given.begin();
  for (int& axis : nest.order) {
    if (std::ranges::find(given, axis) != given.end()) axis = *next++;
  }
  std::vector<int> reduced = nest.order;
  std::erase_if(reduced, [&](int axis) { return axis < stage.rank(); });
  if (fixed && !std::ranges::is_sorted(reduced))
    group.refuse(number, "its reduced axes must keep their order, since the result depends on it");
  return nest;
}

// Terms that share a byte or a word differ by `k % period`. Unrolled so far, they share its load,
// and their shifts are constants.
std::int64_t period_along(const Stage& stage, int axis) {
  std::int64_t period = 1;
  for (const Expr& remainder : find_all(Op::mod, stage.elements())) {
    const std::int64_t divisor = as_integer(remainder[1]).value_or(0);
    if (remainder[0] == ir::index(axis) && (divisor == 2 || divisor == 4 || divisor == 8))
      period = std::max(period, divisor);
  }
  return period;
}

// Whether each term along `axis` reads a row that a loaded index picks. Such rows are prefetched,
// and unrolling would send the requests in bursts that overflow the core's miss buffers.
bool gathers_rows(const Stage& stage, int axis, int vector_axis) {
  return std::ranges::any_of(reads_in(stage.elements()), [&](const Expr& read) {
    return uses(read, vector_axis) && std::ranges::any_of(read->operands, [&](const Expr& index) {
             return contains(index, Op::read) && uses(index, axis) && !uses(index, vector_axis);
           });
  });
}

LoopNest choose_unroll(LoopNest nest, const Group& group, int number, const Widths& widths,
                       DecisionLog& log) {
  const Stage& stage = group.stage(number);
  double points = 1.0 / nest.lanes;
  for (const int extent : nest.tile) points *= extent;
  int innermost = -1;
  for (const int axis : nest.order)
    innermost = stage.axes[axis].role == Role::free ? innermost : axis;

  nest.unroll = group.constraints(number).unroll;
  if (innermost >= 0 && nest.unroll[innermost] == 0) {
    const double length = points * instructions_per_term(group, number);
    const std::int64_t trips = widths[innermost] / nest.tile[innermost];
    // A matrix unit's tile fills the vector registers, or more, and only a few terms go through
    // them.
    const bool is_full = points >= group.machine().vector_registers;
    const bool pays = innermost != nest.vector_axis && trips >= kCosts.unroll.least_trips;
    const std::int64_t best = !pays || length > kCosts.unroll.most_instructions ||
                                      gathers_rows(stage, innermost, nest.vector_axis)
                                  ? 1
                                  : kCosts.unroll.factor;
    const std::int64_t period = pays ? period_along(stage, innermost) : 1;
    nest.unroll[innermost] = static_cast<int>(
        period > 1 && kCosts.unroll.factor * points * period <= kMostPoints
            ? log.choose(number, "unroll", {std::lcm(best, period), period, 2 * period, 1})
        : trips < kCosts.unroll.least_trips_tried ||
                length > kCosts.unroll.most_instructions_tried || is_full
            ? 1
            : log.choose(number, "unroll", {best, 2, pays ? 4 : 1, pays ? 8 : 1, 1}));
  }
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis) {
    if (nest.unroll[axis] > 1 && axis != innermost && keeps_terms_in_order(stage.reduction)) {
      group.refuse(number,
                   "its result depends on the order of its terms, so only its last reduced axis "
                   "can be unrolled");
    }
  }
  for (int& factor : nest.unroll) {
    factor = std::max(factor, 1);
    points *= factor;
  }
  if (points > kMostPoints) {
    group.refuse(
        number,
        fmt::format("its tile and unrolling come to {} vectors at once, and the limit is {}",
                    points, kMostPoints));
  }
  return nest;
}

LoopNest tile_along(const Group& group, int stage, const RegionSize& size, int vector_axis,
                    DecisionLog& log) {
  if (group.stage(stage).is_sort()) return tile_sort(group, stage);
  LoopNest nest = choose_tile(group.nest(stage), group, stage, size, vector_axis, log);
  nest = choose_order(std::move(nest), group, stage, size.widths);
  return choose_unroll(std::move(nest), group, stage, size.widths, log);
}

// The best tile with its vectors along the root's `shared_axis`, or else the best of all.
TileOption best_option(const Group& group, int stage, const RegionSize& size, int shared_axis) {
  const std::vector<TileOption> options = rank_vector_axes(group, stage, size);
  const auto sharing = std::ranges::find_if(options, [&](const TileOption& option) {
    return shared_axis >= 0 && option.vector_axis >= 0 &&
           group.axes(stage)[option.vector_axis].exactly == shared_axis;
  });
  return sharing == options.end() ? options[0] : *sharing;
}

}  // namespace

LoopNest tile_stage(const Group& group, int stage, const RegionSize& size, DecisionLog& log) {
  const std::vector<TileOption> options = rank_vector_axes(group, stage, size);
  std::vector<std::int64_t> axes;
  for (const TileOption& option : options) {
    if (option.cycles <= kCloseVectorAxis * options[0].cycles) axes.push_back(option.vector_axis);
  }
  return tile_along(group, stage, size, static_cast<int>(log.choose(stage, "vectorize", axes)),
                    log);
}

GroupTiler::GroupTiler(const Group& group, const Widths& block) : group_(group) {
  // A copy that no reduced axis of the root moves is made once for all of their blocks.
  const Widths& extents = group.extents(group.root());
  const int rank = group.stage(group.root()).rank();
  Widths unreduced = block;
  std::copy(extents.begin() + rank, extents.end(), unreduced.begin() + rank);
  for (const int stage : group.stages()) {
    sizes_[stage] = {group.widths(stage, block), group.widths(stage, unreduced)};
    runs_[stage] = 1;
    for (int axis = rank; axis < std::ssize(block); ++axis) {
      if (group.follows(stage, axis))
        runs_[stage] *= static_cast<double>(ir::ceil_div(extents[axis], block[axis]));
    }
  }
}

int GroupTiler::choose_shared_axis(DecisionLog& log) const {
  std::vector<std::int64_t> axes = {-1};
  std::map<std::int64_t, double> cycles = {{-1, cycles_if_shared(-1)}};
  for (int axis = 0; axis < group_.stage(group_.root()).rank(); ++axis) {
    if (sizes_.at(group_.root()).widths[axis] < kShortestSharedAxis) continue;
    axes.push_back(axis);
    cycles[axis] = cycles_if_shared(axis);
  }
  std::ranges::stable_sort(axes, {}, [&](std::int64_t axis) { return cycles[axis]; });
  std::erase_if(axes, [&, best = cycles[axes[0]]](std::int64_t axis) {
    return cycles[axis] > kCloseSharedAxis * best;
  });
  return static_cast<int>(log.choose(group_.root(), "lanes", axes));
}

LoopNest GroupTiler::tile(int stage, int shared_axis, DecisionLog& log) const {
  const RegionSize& size = sizes_.at(stage);
  return tile_along(group_, stage, size, best_option(group_, stage, size, shared_axis).vector_axis,
                    log);
}

double GroupTiler::cycles_if_shared(int shared_axis) const {
  Group trial = group_;
  double cycles = 0;
  for (const int stage : std::views::reverse(group_.stages())) {
    const TileOption option = best_option(trial, stage, sizes_.at(stage), shared_axis);
    trial.nest(stage).vector_axis = option.vector_axis;
    cycles += option.cycles * runs_.at(stage);
  }
  return cycles;
}

}  // namespace kiln::planner::cpu
