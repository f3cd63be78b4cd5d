#include "tile/lowering/regions.h"

#include <algorithm>
#include <bit>

#include "ir/algebra/interval.h"
#include "ir/algebra/simplify.h"

namespace kiln::lowering {
namespace {

class Demands {
 public:
  Demands(const planner::ScheduledGraph& scheduled, const ir::Facts& facts)
      : scheduled_(scheduled), graph_(scheduled.graph), simplify_(ir::simplifying(facts)) {}

  void add_reads(int consumer, const Box& box) {
    for (const Expr& read : graph::reads_in(graph_.stages[consumer].expressions())) {
      const graph::Tensor& tensor = graph_.tensors[read->value];
      if (scheduled_.nests[tensor.producer].place != planner::Place::fused) continue;
      Box& needed = needed_[tensor.producer];
      for (std::size_t n = 0; n < tensor.shape.size(); ++n) {
        const ir::Range range = range_of(read[n], consumer, box, tensor.shape[n]);
        if (n == needed.size()) needed.push_back(range);
        needed[n] = {simplify_(min(needed[n].begin, range.begin)),
                     simplify_(max(needed[n].end, range.end))};
      }
    }
  }

  /// Of its free axes. One that nothing reads any more is empty.
  Box needed(int stage) {
    Box box = needed_[stage];
    box.resize(graph_.stages[stage].rank(), {ir::integer(0), ir::integer(0)});
    return box;
  }

 private:
  // A guarded read may point outside the tensor, where there is nothing to compute.
  ir::Range range_of(const Expr& coordinate, int consumer, const Box& box, const Expr& extent) {
    if (coordinate->op == Op::index &&
        graph_.stages[consumer].axes[coordinate->value].extent == extent)
      return box[coordinate->value];
    const auto [low, high] = bounds_of(coordinate, consumer, box);
    const Expr zero = ir::integer(0);
    return {low ? simplify_(max(low, zero)) : zero,
            high ? simplify_(min(high, extent - 1) + 1) : extent};
  }

  // A clamped neighbour, such as max(i - 1, 0), is bounded by how far it strays from its index.
  // That may add a few points, but a chain of stencils then has regions of one simple form.
  [[nodiscard]] ir::Interval bounds_of(const Expr& coordinate, int consumer, const Box& box) const {
    constexpr std::int64_t kMostAdded = 8;
    const auto is_clamp = [](const auto& term) {
      return term.atom->op == Op::min || term.atom->op == Op::max;
    };
    if (is_exact(coordinate) && std::ranges::any_of(ir::Affine(coordinate).terms, is_clamp) &&
        is_data_free(coordinate) && std::has_single_bit(coordinate->indices)) {
      const ir::Facts facts = graph::facts_of(graph_.stages[consumer].axes);
      const Expr stray = coordinate - ir::index(coordinate->last_index);
      const std::optional<std::int64_t> least = facts.lower(stray);
      const std::optional<std::int64_t> most = facts.upper(stray);
      if (least && most && *most <= *least + kMostAdded) {
        const ir::Range& range = box[coordinate->last_index];
        return {range.begin + *least, range.end - 1 + *most};
      }
    }
    return interval_of(coordinate, box);
  }

  const planner::ScheduledGraph& scheduled_;
  const graph::Graph& graph_;
  ir::Rewriter simplify_;
  std::map<int, Box> needed_;
};

}  // namespace

std::map<int, Box> infer_regions(const planner::ScheduledGraph& scheduled,
                                 std::span<const int> members, int host, int depth, const Box& box,
                                 const ir::Facts& facts) {
  Demands demands(scheduled, facts);
  demands.add_reads(host, box);
  std::map<int, Box> regions;
  for (auto member = members.rbegin(); member != members.rend(); ++member) {
    if (scheduled.depth_within(*member, host) < depth) continue;
    const graph::Stage& stage = scheduled.graph.stages[*member];
    const planner::LoopNest& nest = scheduled.nests[*member];
    Box region = demands.needed(*member);
    region.resize(stage.axes.size());
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      if (stage.axes[axis].role != graph::Role::free || nest.stored)
        region[axis] = {ir::integer(0), stage.axes[axis].extent};
      if (axis < std::ssize(nest.shares) && nest.shares[axis] >= 0)
        region[axis] = box[nest.shares[axis]];
    }
    if (nest.online) region.back() = box.back();
    demands.add_reads(*member, region);
    regions[*member] = std::move(region);
  }
  return regions;
}

}  // namespace kiln::lowering
