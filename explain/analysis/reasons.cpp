#include "explain/analysis/reasons.h"

#include <fmt/core.h>

#include <algorithm>

#include "planner/planning.h"

namespace kiln::analysis {
namespace {

using planner::Obstacle;
using planner::Place;
using planner::Planning;
using Kind = Obstacle::Kind;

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
                     graph.stages[stage].has_reduction() ? "a reduction in" : "a part of",
                     graph.tensors[parent].name);
}

std::string sentence(const Obstacle& obstacle, const std::string& it, const std::string& other) {
  switch (obstacle.kind) {
    case Kind::none: break;
    case Kind::placed: return fmt::format("The schedule places {} in memory.", it);
    case Kind::scatter:
      return fmt::format(
          "{} is a scatter or its base, and is whole in memory, since any position may be written.",
          it);
    case Kind::read_by_scatter:
      return fmt::format("{} is read by the scatter {}, which has no blocks to fuse it into.", it,
                         other);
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
          it, other, obstacle.ratio);
    case Kind::too_little_gain:
      return fmt::format(
          "Fusing {} gains too little for the reduction in {} to give up its own blocks: by the "
          "cost model it would take {:.2f} times as long.",
          it, other, obstacle.ratio);
  }
  return {};
}

std::string reason(const Planning& planning, int stage) {
  const std::string it = label(planning.graph, stage);
  const auto obstacle = planning.obstacles.find(stage);
  if (planning.nests[stage].place != Place::memory || obstacle == planning.obstacles.end())
    return fmt::format("The tuned schedule keeps {} in memory, which the default does not.", it);
  std::string text = sentence(obstacle->second, it, label(planning.graph, obstacle->second.other));
  if (const auto repeats = planning.repeats_if_inlined.find(stage);
      repeats != planning.repeats_if_inlined.end()) {
    text += fmt::format(" Inlined, each element would be computed {:.4g} times.", repeats->second);
  }
  return text;
}

}  // namespace

int root_of(const planner::ScheduledGraph& scheduled, int stage) {
  const planner::LoopNest& nest = scheduled.nests[stage];
  if (nest.place == Place::fused || nest.place == Place::merged)
    return root_of(scheduled, nest.host);
  if (!nest.is_copy) return stage;
  for (const int consumer : scheduled.sequence) {
    if (std::ranges::count(scheduled.graph.producers(consumer), stage) > 0)
      return root_of(scheduled, consumer);
  }
  return stage;
}

std::map<int, std::string> reasons_apart(const planner::ScheduledGraph& scheduled,
                                         const schedules::Directives& partial) {
  // A complete schedule gives no reason but itself, so the structure is decided again.
  const planner::Choices none;
  Planning planning(scheduled.problem, none);
  decide_groups(planning, partial);

  // By stage, the last group that reads it from another.
  std::map<int, int> readers;
  for (const int consumer : scheduled.sequence) {
    for (const int stage : scheduled.graph.producers(consumer)) {
      if (scheduled.nests[stage].has_loops() &&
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
            ? reason(planning, stage)
            : fmt::format(
                  "{} is fused into {} and can join only one group, so {} reads it from memory.",
                  label(scheduled.graph, stage), label(scheduled.graph, root),
                  label(scheduled.graph, reader));
  }
  return reasons;
}

}  // namespace kiln::analysis
