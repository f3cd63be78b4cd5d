#include "planner/online.h"

#include <algorithm>

#include "graph/online_merge.h"
#include "graph/streaming.h"
#include "graph/unit_axes.h"

namespace kiln::planner {
namespace {

// The maximum that the root's sums follow, its weights, and its other sums.
std::set<int> stages_under(const Graph& graph, int maximum, int root) {
  std::set<int> stages = {maximum};
  const int weights = graph::weights_of(maximum);
  if (graph.stages[weights].is_live()) stages.insert(weights);
  for (int stage = maximum; stage < root; ++stage) {
    if (graph.stages[stage].is_live() && graph.stages[stage].running_max == maximum)
      stages.insert(stage);
  }
  return stages;
}

// Until the last block, only the weights may see the maximum, and nothing may see the sums.
bool is_seen_too_soon(const Graph& graph, int number, int consumer, int root) {
  const auto reads_it = [&](const Expr& read) {
    return graph.tensors[read->value].producer == number;
  };
  return graph.stages[number].running_max == graph.stages[root].running_max &&
         std::ranges::any_of(reads_in(graph.stages[consumer].elements()), reads_it);
}

// Whether the root's rows are all of the stage's own, so that it can store them when they end.
bool can_be_stored(const Graph& graph, int number, int root) {
  const Stage& stage = graph.stages[number];
  const Stage& host = graph.stages[root];
  std::vector<Expr> reads = reads_in(host.expressions());
  std::erase_if(reads, [&](auto& read) { return graph.tensors[read->value].producer != number; });
  const auto is_whole = [&](const Expr& read) {
    for (int axis = 0; axis < stage.rank(); ++axis) {
      if (is_unit(stage.axes[axis]) && as_integer(read[axis]) == 0) continue;
      if (read[axis]->op != Op::index || std::ranges::count(read->operands, read[axis]) > 1 ||
          host.axes[read[axis]->value].extent != stage.axes[axis].extent)
        return false;
    }
    return are_same(host, read->operands, reads[0]->operands);
  };
  return stage.has_reduction() && !reads.empty() && std::ranges::all_of(reads, is_whole);
}

}  // namespace

std::set<int> choose_online(const Group& root, const Constraints& constraints,
                            const std::vector<std::vector<int>>& consumers,
                            const std::function<bool(int)>& runs_later, const DevicePlanner& device,
                            DecisionLog& log) {
  const Graph& graph = root.graph();
  const int number = root.root();
  const int maximum = graph.stages[number].running_max;
  const StageConstraints& roots = constraints[number];
  if (maximum < 0) return {};

  const auto is_fused_here = [&](const StageConstraints& own) {
    return own.must_fuse() && own.consumer == number;
  };
  const auto is_in_loop = [&](const StageConstraints& own) {
    return is_fused_here(own) && own.at && own.at->axis.position == graph.stages[number].rank();
  };
  const bool asked = is_in_loop(constraints[maximum]);
  std::set<int> online = stages_under(graph, maximum, number);
  for (const int stage : online) {
    const StageConstraints& own = constraints[stage];
    const bool is_open = graph.stages[stage].is_live() && !own.placement;
    const bool may_go = asked ? is_open || (is_fused_here(own) && (!own.at || is_in_loop(own)))
                              : is_open && !own.keep;
    // A maximum that was asked into the loop is then computed afresh in each trip, which is right.
    if (!may_go) return {};
    bool is_stored = std::ranges::any_of(
        graph.stages[stage].results, [&](auto& result) { return graph.is_output(result.tensor); });
    for (const int consumer : consumers[stage]) {
      const bool is_inside = consumer == number || online.contains(consumer);
      if (is_inside ? is_seen_too_soon(graph, stage, consumer, number) : !runs_later(consumer))
        return {};
      is_stored |= !is_inside;
    }
    // Loops that the schedule has arranged might not cover a stored stage exactly once.
    if (is_stored &&
        (!can_be_stored(graph, stage, number) || roots.split_axis >= 0 || (roots.keep && !asked)))
      return {};
  }
  const auto is_online = [&](int stage) { return online.contains(stage); };
  if (roots.split_axis >= 0 && !merge_of_parts(graph, number, is_online)) return {};
  if (asked) return online;

  // Left to themselves, the root's loops end with the one over its reduced axis, as they must.
  const bool has_room = roots.order.empty() && std::ranges::all_of(roots.blocks, [](auto& sizes) {
                          return sizes.size() <= 1;
                        });
  if (!has_room || !log.decide(number, "stream", device.prefers_online(root))) return {};
  return online;
}

}  // namespace kiln::planner
