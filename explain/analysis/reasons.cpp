#include "explain/analysis/reasons.h"

#include <fmt/core.h>

#include <algorithm>

#include "planner/scheduled_graph.h"

namespace kiln::analysis {
namespace {

using planner::Place;
using planner::Reason;
using Kind = Reason::Kind;

bool is_named(const graph::Graph& graph, int tensor) {
  const int source = graph.tensors[tensor].source;
  return source >= 0 && !graph.program->tensors[source].internal;
}

// A name of the compiler's own comes with what it stands for.
std::string label(const graph::Graph& graph, int stage) {
  const std::string& name = graph.tensors[stage].name;
  if (is_named(graph, stage)) return name;
  const int parent = graph.stages[stage].parent;
  if (parent < 0 || !is_named(graph, parent)) return name + " (a step of a library operation)";
  return fmt::format("{} ({} {})", name,
                     graph.stages[stage].is_sort()         ? "a sort in"
                     : graph.stages[stage].has_reduction() ? "a reduction in"
                                                           : "a part of",
                     graph.tensors[parent].name);
}

std::string sentence(const graph::Graph& graph, const Reason& reason, bool is_tuned) {
  const std::string it = label(graph, reason.stage);
  const std::string other = reason.other < 0 ? "" : label(graph, reason.other);
  switch (reason.kind) {
    case Kind::recomputed:
      return fmt::format("Inlined, each element would be computed {:.4g} times.", reason.ratio);
    case Kind::placed:
      return is_tuned ? fmt::format("The tuned schedule keeps {} in memory.", it)
                      : fmt::format("The schedule places {} in memory.", it);
    case Kind::scatter:
      return fmt::format(
          "{} is a scatter or its base, and is whole in memory, since any position may be written.",
          it);
    case Kind::read_by_scatter:
      return fmt::format("{} is read by the scatter {}, which has no blocks to fuse it into.", it,
                         other);
    case Kind::embedded:
      return fmt::format(
          "{} is only a border round a tensor that is computed straight into it, so fusing {} "
          "would add a copy.",
          other, it);
    case Kind::needed_sooner:
      return fmt::format("{} is needed by several groups, and by {} before the last of them runs.",
                         it, other);
    case Kind::full:
      return fmt::format("{} is left out as the group of {} has as many members as it may.", it,
                         other);
    case Kind::own_loops:
      return fmt::format(
          "The schedule gives {} threads or members of its own, which it would lose inside {}.", it,
          other);
    case Kind::hosts_loops:
      return fmt::format("The loops that the schedule gives {} leave no place for {}.", other, it);
    case Kind::no_blocks:
      return fmt::format("No blocks of {} suit {} as well, so it cannot run inside them.", other,
                         it);
    case Kind::slower:
      return fmt::format(
          "Fusing {} into {} would cost more in repeated work or worse blocks than it saves in "
          "traffic: by the cost model it would take {:.2f} times as long.",
          it, other, reason.ratio);
    case Kind::sort:
      return fmt::format("A sort has kernels of its own on this device, so {} runs apart from {}.",
                         it, other);
    case Kind::too_little_gain:
      return fmt::format(
          "Fusing {} gains too little for the reduction in {} to give up its own blocks: by the "
          "cost model it would take {:.2f} times as long.",
          it, other, reason.ratio);
  }
  return {};
}

// What kept the stage out of the last group that was offered it, and from being inlined.
std::string why_apart(const planner::Plan& plan, int stage, bool is_tuned) {
  std::string not_fused;
  std::string not_inlined;
  for (const Reason& reason : plan.reasons) {
    if (reason.stage != stage) continue;
    (reason.kind == Kind::recomputed ? not_inlined : not_fused) =
        sentence(plan.scheduled->graph, reason, is_tuned);
  }
  return not_inlined.empty() ? not_fused : not_fused + " " + not_inlined;
}

}  // namespace

int root_of(const planner::ScheduledGraph& scheduled, int stage) {
  const planner::LoopNest& nest = scheduled.nests[stage];
  if (nest.place == Place::fused) return root_of(scheduled, nest.host);
  if (const int host = scheduled.graph.stages[stage].removal.host; host >= 0)
    return root_of(scheduled, host);
  if (!nest.is_copy) return stage;
  for (const int consumer : scheduled.sequence) {
    if (std::ranges::count(scheduled.graph.producers(consumer), stage) > 0)
      return root_of(scheduled, consumer);
  }
  return stage;
}

std::map<int, std::string> reasons_apart(const planner::Plan& plan, bool is_tuned) {
  const planner::ScheduledGraph& scheduled = *plan.scheduled;
  // By stage, the last group that reads it from another.
  std::map<int, int> readers;
  for (const int consumer : scheduled.sequence) {
    for (const int stage : scheduled.graph.producers(consumer)) {
      if (scheduled.nests[stage].has_loops() && !scheduled.graph.stages[stage].prepared &&
          root_of(scheduled, stage) != root_of(scheduled, consumer))
        readers[stage] = root_of(scheduled, consumer);
    }
  }
  std::map<int, std::string> reasons;
  for (const auto& [stage, reader] : readers) {
    const int root = root_of(scheduled, stage);
    std::string& text = reasons[root];
    if (!text.empty()) text += ' ';
    text +=
        stage == root
            ? why_apart(plan, stage, is_tuned)
            : fmt::format(
                  "{} is fused into {} and can join only one group, so {} reads it from memory.",
                  label(scheduled.graph, stage), label(scheduled.graph, root),
                  label(scheduled.graph, reader));
  }
  return reasons;
}

}  // namespace kiln::analysis
