#include "planner/attachment.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/combiners.h"
#include "graph/masks.h"
#include "ir/algebra/build.h"

namespace kiln::planner {
namespace {

class Attacher {
 public:
  Attacher(Planning& planning, const std::vector<std::vector<int>>& consumers)
      : planning_(planning), graph_(planning.graph), consumers_(consumers) {}

  // Sets the depth of a member, whose consumers have theirs.
  void attach(int member, const Footprints& group) {
    LoopNest& nest = planning_.nests[member];
    const LoopNest& host = planning_.nests[nest.host];
    const Wish& wish = planning_.wishes[member];
    const std::vector<BlockLoop> loops = host.loops();

    int deepest = static_cast<int>(loops.size());
    for (const int consumer : consumers_[member]) {
      if (consumer == nest.host || !group.contains(consumer)) continue;
      const int depth = planning_.depth_within(consumer, nest.host);
      if (depth < 0)
        planning_.refuse(member, fmt::format("{} needs it outside the loops of {}",
                                             planning_.name(consumer), planning_.name(nest.host)));
      deepest = std::min(deepest, depth);
    }
    if (wish.at && !nest.online) {
      nest.depth = depth_of(member, *wish.at);
      if (nest.depth > deepest)
        planning_.refuse(member, "one of its consumers is fused further out than it is");
    } else {
      nest.depth = std::min(natural_depth(member, group), deepest);
    }
    nest.untrimmed = is_trimmed_in_two_ways(planning_, group, member);
    if (nest.online) check_running(member);
    if (nest.stored) share_blocks(member, group);
    if (host.split_axis >= 0) check_split(member);
  }

 private:
  int depth_of(int member, const schedules::LoopName& at) {
    const int host = planning_.nests[member].host;
    const auto levels = static_cast<int>(planning_.nests[host].blocks[at.axis.position].size());
    if (at.level.value_or(0) >= levels) {
      planning_.refuse(member,
                       fmt::format("{} has no block loop at level {} of that axis; it has {}",
                                   planning_.name(host), *at.level, levels));
    }
    // Levels that planning added are not the schedule's to name by default.
    const auto wished = static_cast<int>(planning_.wishes[host].blocks[at.axis.position].size());
    return planning_.nests[host].depth_inside(at.axis.position,
                                              at.level.value_or(std::max(wished, 1) - 1));
  }

  // Inside the outermost block of each free axis, and of each reduced axis that it moves with.
  [[nodiscard]] int natural_depth(int member, const Footprints& group) const {
    const LoopNest& nest = planning_.nests[member];
    const LoopNest& host = planning_.nests[nest.host];
    const Stage& stage = graph_.stages[nest.host];
    int depth = host.parallel_depth();
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      const bool moves = nest.host == group.root() && group.follows(member, axis);
      if (axis < stage.rank() || moves) depth = std::max(depth, host.depth_inside(axis, 0));
    }
    return depth;
  }

  void check_running(int member) {
    const LoopNest& nest = planning_.nests[member];
    const std::vector<BlockLoop> loops = planning_.nests[nest.host].loops();
    const int axis = graph_.stages[nest.host].rank();
    bool inside = false;
    for (const BlockLoop& loop : loops) {
      if (inside && loop.size != schedules::kWhole) {
        planning_.refuse(
            nest.host,
            fmt::format(
                "for {} to advance with it, {} must have one block loop, and that the innermost",
                planning_.name(member), graph_.stages[nest.host].axes[axis].name));
      }
      inside |= loop.axis == axis;
    }
  }

  void share_blocks(int member, const Footprints& group) {
    LoopNest& nest = planning_.nests[member];
    for (const AccessRange& reach :
         std::span(group.axes(member)).first(graph_.stages[member].rank())) {
      nest.shares.push_back(reach.exactly >= 0 && group.is_partitioned_by(member, reach.exactly)
                                ? reach.exactly
                                : -1);
    }
    const std::vector<BlockLoop> loops = planning_.nests[nest.host].loops();
    const bool partitioned =
        nest.host == group.root() &&
        std::all_of(loops.begin(), loops.begin() + nest.depth, [&](const BlockLoop& loop) {
          return loop.size == schedules::kWhole || group.is_partitioned_by(member, loop.axis);
        });
    if (!partitioned) {
      planning_.refuse(
          member,
          fmt::format("it is needed whole outside {}, whose blocks do not cover it exactly once",
                      planning_.name(nest.host)));
    }
  }

  void check_split(int member) {
    const int host = planning_.nests[member].host;
    const std::vector<Expr> reads = reads_in(graph_.stages[host].epilogue());
    if (std::ranges::any_of(
            reads, [&](auto& read) { return graph_.tensors[read->value].home == member; })) {
      planning_.refuse(member, fmt::format("{} is split, and needs it after its parts have ended",
                                           planning_.name(host)));
    }
  }

  Planning& planning_;
  const Graph& graph_;
  const std::vector<std::vector<int>>& consumers_;
};

}  // namespace

bool is_trimmed_in_two_ways(const ScheduledGraph& scheduled, const Footprints& group, int member) {
  const Stage& stage = scheduled.graph.stages[member];
  const LoopNest& nest = scheduled.nests[member];
  if (!nest.is_local() || nest.online || !graph::depends_on_grouping(stage.reduction)) return false;
  for (int reduced = stage.rank(); reduced < stage.axis_count(); ++reduced) {
    const auto [begin, end] =
        unmasked_range(scheduled.graph, member, reduced, [](int) { return true; });
    for (int axis = 0; axis < stage.rank(); ++axis) {
      if (group.axes(member)[axis].exactly < 0 && (uses(begin, axis) || uses(end, axis)))
        return true;
    }
  }
  return false;
}

void attach_members(Planning& planning, const Footprints& group,
                    const std::vector<std::vector<int>>& consumers) {
  Attacher attacher(planning, consumers);
  for (const int member : std::span(group.stages()).subspan(1)) attacher.attach(member, group);
}

}  // namespace kiln::planner
