#include "planner/cpu/registers.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/combiners.h"
#include "ir/algebra/build.h"
#include "planner/costs.h"
#include "planner/operands.h"

namespace kiln::planner {
namespace {

constexpr std::size_t kTilesOffered = 8;
constexpr int kMostPoints = 256;

bool keeps_terms_in_order(const Reduction& reduction) {
  for (int n = 0; n < std::ssize(reduction.components); ++n) {
    if (!graph::merges_by(reduction.components[n].merge->op, reduction, n)) return true;
  }
  return false;
}

std::vector<int> allowed_vector_axes(const Planning& planning, int number, const Widths& widths) {
  const Stage& stage = planning.graph.stages[number];
  const Wish& wish = planning.wishes[number];
  std::optional<int> wished = wish.vector_axis;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (wish.tile[axis] <= 1 || (stage.axes[axis].role == Role::free && !stage.is_scatter()))
      continue;
    if (wished.value_or(axis) != axis) {
      planning.refuse(
          number, fmt::format("{} can be tiled only as the vector axis{}", stage.axes[axis].name,
                              stage.is_scatter() ? ", since a scatter's updates are made one by one"
                                                 : "; use unroll"));
    }
    wished = axis;
  }
  if (wished) {
    const std::string_view obstacle = *wished < 0 ? "" : obstacle_to_vectors(stage, *wished);
    if (!obstacle.empty())
      planning.refuse(number, fmt::format("it cannot be vectorised along {}: {}",
                                          stage.axes[*wished].name, obstacle));
    return {*wished};
  }
  std::vector<int> axes;
  for (int axis = stage.axis_count() - 1; axis >= 0; --axis) {
    // A size that is read at run time may be larger than is typical.
    const bool is_long =
        widths[axis] > 1 || (axis >= stage.rank() - 1 && !as_integer(stage.axes[axis].extent));
    if (is_long && wish.tile[axis] != 1 && obstacle_to_vectors(stage, axis).empty())
      axes.push_back(axis);
  }
  axes.push_back(-1);
  return axes;
}

// The best tile for each vector axis that is allowed, best first.
std::vector<TileOption> rank_vector_axes(const Planning& planning, int stage,
                                         const RegionSize& size) {
  std::vector<TileOption> options;
  for (const int axis : allowed_vector_axes(planning, stage, size.widths))
    options.push_back(rank_tiles(planning, stage, size, axis)[0]);
  std::ranges::stable_sort(options, {}, &TileOption::cycles);
  return options;
}

void choose_tile(Planning& planning, int number, const RegionSize& size, int vector_axis) {
  const Stage& stage = planning.graph.stages[number];
  LoopNest& nest = planning.nests[number];
  std::vector<TileOption> options = rank_tiles(planning, number, size, vector_axis);
  options.resize(std::min(options.size(), kTilesOffered));
  std::vector<std::int64_t> codes;
  for (const TileOption& option : options) {
    std::uint64_t code = 0;
    for (const int extent : option.tile) code = code * 1000 + extent;
    if (option.cycles <= 1.5 * options[0].cycles) codes.push_back(static_cast<std::int64_t>(code));
  }
  nest.tile =
      options[std::ranges::find(codes, planning.choose(number, "tile", codes)) - codes.begin()]
          .tile;

  nest.vector_axis = vector_axis >= 0 && nest.tile[vector_axis] > 1 ? vector_axis : -1;
  nest.lanes = 1;
  if (nest.vector_axis >= 0) {
    int& tile = nest.tile[vector_axis];
    nest.lanes = std::min(native_lanes(stage, planning.problem.machine),
                          static_cast<int>(std::bit_ceil(static_cast<unsigned>(tile))));
    // Several vectors at once would reorder the terms of a scan or of the user's combiner.
    const bool in_order = stage.axes[vector_axis].role == Role::scan ||
                          (stage.reduction.ordered && stage.axes[vector_axis].role == Role::reduce);
    tile = in_order ? nest.lanes : static_cast<int>(ir::round_up(tile, nest.lanes));
  }
}

void choose_order(Planning& planning, int number, const Widths& widths) {
  const Stage& stage = planning.graph.stages[number];
  LoopNest& nest = planning.nests[number];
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
  const std::vector<int>& wished = planning.wishes[number].order;
  auto next = wished.begin();
  for (int& axis : nest.order) {
    if (std::ranges::find(wished, axis) != wished.end()) axis = *next++;
  }
  std::vector<int> reduced = nest.order;
  std::erase_if(reduced, [&](int axis) { return axis < stage.rank(); });
  if (fixed && !std::ranges::is_sorted(reduced))
    planning.refuse(number,
                    "its reduced axes must keep their order, since the result depends on it");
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

void choose_unroll(Planning& planning, int number, const Widths& widths) {
  const Stage& stage = planning.graph.stages[number];
  LoopNest& nest = planning.nests[number];
  double points = 1.0 / nest.lanes;
  for (const int extent : nest.tile) points *= extent;
  int innermost = -1;
  for (const int axis : nest.order)
    innermost = stage.axes[axis].role == Role::free ? innermost : axis;

  nest.unroll = planning.wishes[number].unroll;
  if (innermost >= 0 && nest.unroll[innermost] == 0) {
    const double length = points * instructions_per_term(planning, number);
    const std::int64_t trips = widths[innermost] / nest.tile[innermost];
    // A matrix unit's tile fills the vector registers, or more, and only a few terms go through
    // them.
    const bool is_full = points >= planning.problem.machine.vector_registers;
    const bool pays = innermost != nest.vector_axis && trips >= 16;
    const std::int64_t best =
        !pays || length > 40 || gathers_rows(stage, innermost, nest.vector_axis) ? 1 : 4;
    const std::int64_t period = pays ? period_along(stage, innermost) : 1;
    nest.unroll[innermost] = static_cast<int>(
        period > 1 && 4 * points * period <= kMostPoints
            ? planning.choose(number, "unroll", {std::lcm(best, period), period, 2 * period, 1})
        : trips < 8 || length > 60 || is_full
            ? 1
            : planning.choose(number, "unroll", {best, 2, pays ? 4 : 1, pays ? 8 : 1, 1}));
  }
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis) {
    if (nest.unroll[axis] > 1 && axis != innermost && keeps_terms_in_order(stage.reduction)) {
      planning.refuse(number,
                      "its result depends on the order of its terms, so only its last reduced axis "
                      "can be unrolled");
    }
  }
  for (int& factor : nest.unroll) {
    factor = std::max(factor, 1);
    points *= factor;
  }
  if (points > kMostPoints) {
    planning.refuse(
        number,
        fmt::format("its tile and unrolling come to {} vectors at once, and the limit is {}",
                    points, kMostPoints));
  }
}

void arrange(Planning& planning, int stage, const RegionSize& size, int vector_axis) {
  choose_tile(planning, stage, size, vector_axis);
  choose_order(planning, stage, size.widths);
  choose_unroll(planning, stage, size.widths);
}

class GroupRegisters {
 public:
  GroupRegisters(Planning& planning, const Footprints& group, const Widths& block)
      : planning_(planning), group_(group) {
    // A copy that no reduced axis of the root moves is made once for all of their blocks.
    const Widths extents = planning.typical_extents(group.root());
    const int rank = planning.graph.stages[group.root()].rank();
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

  void run() {
    std::vector<std::int64_t> shared_axes = {-1};
    std::map<std::int64_t, double> cycles = {{-1, try_sharing(-1)}};
    for (int axis = 0; axis < planning_.graph.stages[group_.root()].rank(); ++axis) {
      if (sizes_[group_.root()].widths[axis] < 4) continue;
      shared_axes.push_back(axis);
      cycles[axis] = try_sharing(axis);
    }
    std::ranges::stable_sort(shared_axes, {}, [&](std::int64_t axis) { return cycles[axis]; });
    std::erase_if(shared_axes, [&, best = cycles[shared_axes[0]]](std::int64_t axis) {
      return cycles[axis] > 1.6 * best;
    });
    const auto shared = static_cast<int>(planning_.choose(group_.root(), "lanes", shared_axes));
    for (auto stage = group_.stages().rbegin(); stage != group_.stages().rend(); ++stage) {
      arrange(planning_, *stage, sizes_[*stage], best_option(*stage, shared).vector_axis);
    }
  }

 private:
  TileOption best_option(int stage, int shared_axis) {
    const std::vector<TileOption> options = rank_vector_axes(planning_, stage, sizes_[stage]);
    const auto sharing = std::ranges::find_if(options, [&](const TileOption& option) {
      return shared_axis >= 0 && option.vector_axis >= 0 &&
             group_.axes(stage)[option.vector_axis].exactly == shared_axis;
    });
    return sharing == options.end() ? options[0] : *sharing;
  }

  // Producers first, since a stage's vector axis decides how its results are laid out.
  double try_sharing(int shared_axis) {
    double cycles = 0;
    for (auto stage = group_.stages().rbegin(); stage != group_.stages().rend(); ++stage) {
      const TileOption option = best_option(*stage, shared_axis);
      planning_.nests[*stage].vector_axis = option.vector_axis;
      cycles += option.cycles * runs_[*stage];
    }
    return cycles;
  }

  Planning& planning_;
  const Footprints& group_;
  std::map<int, RegionSize> sizes_;
  std::map<int, double> runs_;
};

}  // namespace

void arrange_registers(Planning& planning, const Footprints& group, const Widths& block) {
  GroupRegisters(planning, group, block).run();
}

void arrange_registers(Planning& planning, int stage, const RegionSize& size) {
  const std::vector<TileOption> options = rank_vector_axes(planning, stage, size);
  std::vector<std::int64_t> axes;
  for (const TileOption& option : options) {
    if (option.cycles <= 2 * options[0].cycles) axes.push_back(option.vector_axis);
  }
  arrange(planning, stage, size, static_cast<int>(planning.choose(stage, "vectorize", axes)));
}

}  // namespace kiln::planner
