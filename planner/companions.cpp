#include "planner/companions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "graph/masks.h"
#include "ir/algebra/build.h"

namespace kiln::planner {
namespace {

// Each part has a whole copy of the crossing sums, so many would take as much memory as the product
// that is not to be stored.
constexpr std::int64_t kMostParts = 8;
// What clearing and merging a part's copy costs, in blocks of the crossed axis.
constexpr double kBlocksForCopy = 0.25;

std::int64_t count_blocks(const Group& group, const Widths& block, int axis) {
  return ir::ceil_div(group.extents(group.root())[axis], block[axis]);
}

// Of the free axes but one.
double other_blocks(const Group& group, const Widths& block, int crossed) {
  double count = 1;
  for (int axis = 0; axis < group.stage(group.root()).rank(); ++axis)
    count *= axis == crossed ? 1 : static_cast<double>(count_blocks(group, block, axis));
  return count;
}

}  // namespace

bool is_companion(const Stage& stage, const LoopNest& nest) {
  return std::ssize(nest.shares) > stage.rank();
}

bool is_companion(const Group& group, int stage) {
  return is_companion(group.stage(stage), group.nest(stage));
}

bool has_companions(const Group& group) {
  return std::ranges::any_of(group.members(),
                             [&](int stage) { return is_companion(group, stage); });
}

int crossed_axis(const Graph& graph, int stage, const LoopNest& nest) {
  for (std::size_t axis = graph.stages[stage].rank(); axis < nest.shares.size(); ++axis) {
    const int shared = nest.shares[axis];
    if (shared >= 0 && shared < graph.stages[nest.host].rank()) return shared;
  }
  return -1;
}

int crossed_axis(const Group& group) {
  int axis = -1;
  for (const int member : group.members())
    axis = std::max(axis, crossed_axis(group.graph(), member, group.nest(member)));
  return axis;
}

bool may_cut(const Group& group, int axis) {
  const bool reduces = axis >= group.stage(group.root()).rank();
  return std::ranges::all_of(group.members(), [&](int member) {
    const LoopNest& nest = group.nest(member);
    if (!nest.stored) return true;
    if (is_companion(group, member)) return std::ranges::count(nest.shares, axis) > 0;
    return reduces ? nest.online || !group.follows(member, axis)
                   : group.is_partitioned_by(member, axis);
  });
}

double parallel_blocks(const Group& group, const Widths& block) {
  const int crossed = crossed_axis(group);
  const std::int64_t parts =
      crossed < 0 ? 1 : std::min(count_blocks(group, block, crossed), kMostParts);
  return other_blocks(group, block, crossed) * static_cast<double>(parts);
}

LoopNest split_crossed_axis(const Group& group, double workers, DecisionLog& log) {
  const int root = group.root();
  const StageConstraints& constraints = group.constraints(root);
  LoopNest nest = group.nest(root);
  const int crossed = crossed_axis(group);
  if (constraints.split_axis >= 0 && constraints.split_axis != crossed) {
    group.refuse(root, fmt::format("other sums run in its loops, so {} cannot be split",
                                   group.stage(root).axes[constraints.split_axis].name));
  }
  if (crossed < 0) return nest;
  if (constraints.parallel && std::ranges::count(*constraints.parallel, crossed) > 0) {
    group.refuse(root, fmt::format("blocks of {} cannot run in parallel, since other sums in its "
                                   "loops add them up; use split",
                                   group.stage(root).axes[crossed].name));
  }
  const Widths block = group.outer_block();
  nest.split_axis = crossed;
  nest.parts = std::max<std::int64_t>(constraints.parts, 1);
  if (constraints.split_axis >= 0 || constraints.parallel || workers <= 1) return nest;

  const std::int64_t blocks = count_blocks(group, block, crossed);
  const double tasks = other_blocks(group, block, crossed);
  const auto time = [&](std::int64_t parts) {
    return std::ceil(tasks * static_cast<double>(parts) / workers) *
           (static_cast<double>(ir::ceil_div(blocks, parts)) + kBlocksForCopy);
  };
  std::int64_t best = 1;
  for (std::int64_t parts = 2; parts <= std::min(blocks, kMostParts); ++parts)
    best = time(parts) < time(best) ? parts : best;
  nest.parts =
      log.choose(root, "split", {best, std::min(2 * best, blocks), ir::ceil_div(best, 2), 1});
  return nest;
}

bool needs_masked_terms(const Group& group, int companion) {
  const Stage& root = group.stage(group.root());
  std::vector<Expr> bounds = graph::comparisons_of_terms(group.graph(), root);
  std::erase_if(bounds, [&](const Expr& mask) { return mask->last_index < root.rank(); });
  // An axis of the companion's own becomes one that the root does not have.
  std::vector<Expr> renamed;
  for (const int axis : group.nest(companion).shares)
    renamed.push_back(ir::index(axis >= 0 ? axis : root.axis_count()));
  std::vector<Expr> masks = graph::comparisons_of_terms(group.graph(), group.stage(companion));
  std::ranges::transform(masks, masks.begin(), ir::substituting(renamed));
  return !graph::are_among(bounds, masks, root);
}

}  // namespace kiln::planner
