#include "planner/group.h"

#include <algorithm>

#include "ir/algebra/build.h"
#include "planner/companions.h"

namespace kiln::planner {

Group::Group(const Problem& problem, const Graph& graph, int root,
             const StageConstraints& constraints, LoopNest nest)
    : problem_(&problem), graph_(&graph) {
  const int count = stage(root).axis_count();
  AccessRanges axes(count);
  for (int axis = 0; axis < count; ++axis) {
    axes[axis].weights.resize(count);
    axes[axis].weights[axis] = 1;
    axes[axis].exactly = axis;
  }
  record(root, constraints, std::move(nest), std::move(axes));
}

void Group::add(int member, const StageConstraints& constraints, LoopNest nest) {
  const Stage& added = stage(member);
  AccessRanges ranges;
  for (const auto& [number, consumer] : entries_) {
    for (const Result& result : added.results) {
      if (const auto read = consumer.reads.find(result.tensor); read != consumer.reads.end())
        widen(ranges, read->second);
    }
  }
  ranges.resize(added.axis_count());
  for (int axis = 0; axis < added.rank(); ++axis) {
    // What is stored must be written once: it takes the root's own blocks, or none.
    const int exactly = ranges[axis].exactly;
    const bool shares = exactly >= 0 && exactly < stage(root()).rank();
    if (axis == added.scan_axis() || (nest.stored && !shares)) ranges[axis] = {};
  }
  for (int axis = 0; is_companion(added, nest) && axis < added.axis_count(); ++axis)
    ranges[axis] = nest.shares[axis] < 0 ? AccessRange() : axes(root())[nest.shares[axis]];
  if (nest.online) ranges.back() = axes(root()).back();
  record(member, constraints, std::move(nest), std::move(ranges));
}

Group Group::with_copy(const Graph& extended, int copy, const StageConstraints& constraints,
                       LoopNest nest) const {
  Group larger = *this;
  larger.graph_ = &extended;
  larger.add(copy, constraints, std::move(nest));
  return larger;
}

void Group::record(int number, const StageConstraints& constraints, LoopNest nest,
                   AccessRanges axes) {
  stages_.push_back(number);
  auto reads = ranges_of_reads(*problem_, stage(number), axes, stage(root()).axes.size());
  entries_[number] = {&constraints, std::move(nest), typical_extents(*problem_, stage(number)),
                      std::move(axes), std::move(reads)};
}

bool Group::follows(int stage, int root_axis) const {
  return std::ranges::any_of(axes(stage),
                             [&](const AccessRange& range) { return range.follows(root_axis); });
}

bool Group::is_partitioned_by(int stage, int root_axis) const {
  const AccessRanges& ranges = axes(stage);
  if (std::ranges::count(ranges, root_axis, &AccessRange::exactly) != 1) return false;
  const auto axis = std::ranges::find(ranges, root_axis, &AccessRange::exactly) - ranges.begin();
  const Axis& outer = graph_->stages[root()].axes[root_axis];
  return outer.role == Role::free && graph_->stages[stage].axes[axis].extent == outer.extent;
}

Widths Group::widths(int stage, const Widths& block) const {
  Widths widths = extents(stage);
  for (std::size_t axis = 0; axis < widths.size(); ++axis)
    widths[axis] = static_cast<std::int64_t>(axes(stage)[axis].width(block, widths[axis]));
  return widths;
}

int Group::depth_within(int stage, int host) const {
  for (; stage != root(); stage = nest(stage).host) {
    if (nest(stage).host == host) return nest(stage).depth;
  }
  return -1;
}

void Group::refuse(int stage, std::string_view why) const {
  planner::refuse(*graph_, stage, constraints(stage).source, why);
}

Widths Group::outer_block() const {
  Widths block = extents(root());
  const LoopNest& loops = nest(root());
  if (loops.split_axis >= 0 && loops.split_axis != crossed_axis(*this))
    block[loops.split_axis] = ir::ceil_div(block[loops.split_axis], loops.parts);
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    if (loops.blocks[axis][0] != schedules::kWhole)
      block[axis] = std::min(block[axis], loops.blocks[axis][0]);
  }
  return block;
}

bool Group::is_blockable(int axis) const {
  const Stage& outer = stage(root());
  if (outer.axes[axis].role != Role::reduce) return is_parallelisable(outer, axis);
  // The user's combiner takes its terms in order, and only blocks of its first axis keep that.
  if (outer.reduction.ordered && axis != outer.rank()) return false;
  return std::ranges::any_of(members(), [&](int member) { return follows(member, axis); });
}

bool Group::is_local(std::int64_t tensor) const {
  const int producer = graph_->tensors[tensor].producer;
  return contains(producer) && nest(producer).is_local();
}

double Group::stride_along(const Expr& read, int axis) const {
  const int producer = graph_->tensors[read->value].producer;
  const auto rank = static_cast<int>(read->operands.size());
  // What other groups leave in memory is in row-major order.
  const int inner = contains(producer) ? nest(producer).inner_dimension(rank) : rank - 1;
  return typical_stride(*problem_, *graph_, read, inner, axis);
}

bool is_parallelisable(const Stage& stage, int axis) {
  if (stage.axes[axis].role != Role::free) return false;
  // Blocks of a scatter must not meet: some coordinate has to tell them apart.
  return !stage.is_scatter() || std::ranges::any_of(stage.position, [&](const Expr& coordinate) {
    const Expr rest =
        coordinate - ir::index(axis) * ir::Affine(coordinate).factor_of(ir::index(axis));
    return rest != coordinate && rest->last_index < 0 && is_exact(coordinate - rest);
  });
}

}  // namespace kiln::planner
