#include "planner/attachment.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/combiners.h"
#include "graph/masks.h"
#include "graph/online_merge.h"
#include "ir/algebra/build.h"
#include "planner/companions.h"

namespace kiln::planner {
namespace {

class Attacher {
 public:
  Attacher(Group& group, const std::vector<std::vector<int>>& consumers)
      : group_(group), graph_(group.graph()), consumers_(consumers) {}

  // Sets the depth of a member, whose consumers have theirs.
  void attach(int member) {
    if (is_companion(group_, member)) return attach_companion(member);
    LoopNest& nest = group_.nest(member);
    const LoopNest& host = group_.nest(nest.host);
    const StageConstraints& constraints = group_.constraints(member);
    const std::vector<BlockLoop> loops = host.loops();

    int deepest = static_cast<int>(loops.size());
    for (const int consumer : consumers_[member]) {
      if (consumer == nest.host || !group_.contains(consumer)) continue;
      const int depth = group_.depth_within(consumer, nest.host);
      if (depth < 0)
        group_.refuse(member, fmt::format("{} needs it outside the loops of {}",
                                          group_.name(consumer), group_.name(nest.host)));
      deepest = std::min(deepest, depth);
    }
    if (constraints.at && !nest.online) {
      nest.depth = depth_of(member, *constraints.at);
      if (nest.depth > deepest)
        group_.refuse(member, "one of its consumers is fused further out than it is");
    } else {
      nest.depth = std::min(natural_depth(member), deepest);
    }
    nest.untrimmed = is_trimmed_in_two_ways(group_, member);
    if (nest.online) check_online(member);
    if (nest.stored) share_blocks(member);
    if (host.split_axis >= 0 && !has_companions(group_)) check_split(member);
  }

 private:
  // It runs inside the outermost block of each of the root's axes.
  void attach_companion(int member) {
    const int root = group_.root();
    const Stage& stage = graph_.stages[root];
    LoopNest& host = group_.nest(root);
    const StageConstraints& constraints = group_.constraints(member);
    if (constraints.placement &&
        (constraints.consumer != root || !constraints.at ||
         constraints.at->axis.position < stage.rank() || constraints.at->level.value_or(0) > 0)) {
      group_.refuse(member, fmt::format("it can run only in the outermost loop over a reduced axis "
                                        "of {}, which does not read it",
                                        group_.name(root)));
    }
    if (!std::ranges::is_partitioned(host.order, [&](int axis) { return axis < stage.rank(); })) {
      group_.refuse(root, fmt::format("for {} to run in its loops, its reduced axes must come last",
                                      group_.name(member)));
    }
    LoopNest& nest = group_.nest(member);
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      if (host.blocks[axis][0] != schedules::kWhole && as_integer(stage.axes[axis].extent) != 1 &&
          std::ranges::count(nest.shares, axis) == 0) {
        group_.refuse(root, fmt::format("{} runs in its loops and lacks {}, so that has no blocks",
                                        group_.name(member), stage.axes[axis].name));
      }
      nest.depth = std::max(nest.depth, host.depth_inside(axis, 0));
    }
    host.untrimmed |= needs_masked_terms(group_, member);
  }

  int depth_of(int member, const schedules::LoopName& at) {
    const int host = group_.nest(member).host;
    const auto levels = static_cast<int>(group_.nest(host).blocks[at.axis.position].size());
    if (at.level.value_or(0) >= levels) {
      group_.refuse(member, fmt::format("{} has no block loop at level {} of that axis; it has {}",
                                        group_.name(host), *at.level, levels));
    }
    // Levels that planning added are not the schedule's to name by default.
    const auto given = static_cast<int>(group_.constraints(host).blocks[at.axis.position].size());
    return group_.nest(host).depth_inside(at.axis.position,
                                          at.level.value_or(std::max(given, 1) - 1));
  }

  // Inside the outermost block of each free axis, and of each reduced axis that it moves with.
  [[nodiscard]] int natural_depth(int member) const {
    const LoopNest& nest = group_.nest(member);
    const LoopNest& host = group_.nest(nest.host);
    const Stage& stage = graph_.stages[nest.host];
    int depth = host.parallel_depth();
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      const bool moves = nest.host == group_.root() && group_.follows(member, axis);
      if (axis < stage.rank() || moves) depth = std::max(depth, host.depth_inside(axis, 0));
    }
    return depth;
  }

  void check_online(int member) {
    const LoopNest& nest = group_.nest(member);
    const std::vector<BlockLoop> loops = group_.nest(nest.host).loops();
    const int axis = graph_.stages[nest.host].rank();
    bool inside = false;
    for (const BlockLoop& loop : loops) {
      if (inside && loop.size != schedules::kWhole) {
        group_.refuse(
            nest.host,
            fmt::format(
                "for {} to advance with it, {} must have one block loop, and that the innermost",
                group_.name(member), graph_.stages[nest.host].axes[axis].name));
      }
      inside |= loop.axis == axis && loop.level != kSplitLevel;
    }
  }

  void share_blocks(int member) {
    LoopNest& nest = group_.nest(member);
    for (const AccessRange& range :
         std::span(group_.axes(member)).first(graph_.stages[member].rank())) {
      nest.shares.push_back(range.exactly >= 0 && group_.is_partitioned_by(member, range.exactly)
                                ? range.exactly
                                : -1);
    }
    const std::vector<BlockLoop> loops = group_.nest(nest.host).loops();
    const bool partitioned =
        nest.host == group_.root() &&
        std::all_of(loops.begin(), loops.begin() + nest.depth, [&](const BlockLoop& loop) {
          return loop.size == schedules::kWhole || group_.is_partitioned_by(member, loop.axis) ||
                 (nest.online && loop.axis >= graph_.stages[nest.host].rank());
        });
    if (!partitioned) {
      group_.refuse(
          member,
          fmt::format("it is needed whole outside {}, whose blocks do not cover it exactly once",
                      group_.name(nest.host)));
    }
  }

  void check_split(int member) {
    const int host = group_.nest(member).host;
    if (is_needed_after_parts(group_, member)) {
      group_.refuse(member, fmt::format("{} is split, and needs it after its parts have ended",
                                        group_.name(host)));
    }
  }

  Group& group_;
  const Graph& graph_;
  const std::vector<std::vector<int>>& consumers_;
};

}  // namespace

bool is_online(const Group& group) {
  return std::ranges::any_of(group.members(), [&](int stage) { return group.nest(stage).online; });
}

bool is_needed_after_parts(const Group& group, int stage) {
  const Graph& graph = group.graph();
  std::vector<Expr> results = group.stage(group.root()).epilogue();
  if (is_online(group)) {
    if (group.contains(stage) && group.nest(stage).online && group.nest(stage).stored) return true;
    const auto merge = merge_of_parts(graph, group.root(), [&](int other) {
      return group.contains(other) && group.nest(other).online;
    });
    if (!merge) return true;
    results.clear();
    for (const Result& result : merge->results) results.push_back(result.value);
  }
  return std::ranges::any_of(reads_in(results), [&](const Expr& read) {
    return graph.tensors[read->value].producer == stage;
  });
}

bool is_trimmed_in_two_ways(const Group& group, int member) {
  const Stage& stage = group.stage(member);
  const LoopNest& nest = group.nest(member);
  if (!nest.is_local() || nest.online || !graph::depends_on_grouping(stage.reduction)) return false;
  for (int reduced = stage.rank(); reduced < stage.axis_count(); ++reduced) {
    const auto [begin, end] =
        unmasked_range(group.graph(), member, reduced, [](int) { return true; });
    for (int axis = 0; axis < stage.rank(); ++axis) {
      if (group.axes(member)[axis].exactly < 0 && (uses(begin, axis) || uses(end, axis)))
        return true;
    }
  }
  return false;
}

Group attach_members(Group group, const std::vector<std::vector<int>>& consumers) {
  Attacher attacher(group, consumers);
  for (const int member : group.members()) attacher.attach(member);
  return group;
}

}  // namespace kiln::planner
