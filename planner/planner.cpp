#include "planner/planning.h"

#include <algorithm>

#include "graph/guarded_products.h"
#include "graph/masks.h"
#include "graph/normalise.h"
#include "graph/scales.h"
#include "planner/cpu/results.h"
#include "planner/gpu/products.h"
#include "planner/pairs.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/stack.h"

namespace kiln::planner {

namespace {

std::string knob_name(int stage, std::string_view what) {
  return fmt::format("%{}.{}", stage, what);
}

}  // namespace

Planning::Planning(const Problem& problem, const Choices& choices)
    : ScheduledGraph{problem, graph::normalise(problem.program, problem.fixed)}, choices_(choices) {
  graph.drop_unneeded();
  nests.resize(graph.size());
  wishes.resize(graph.size());
  merged_axes.resize(graph.size());
}

std::int64_t Planning::choose(int stage, std::string_view what, std::vector<std::int64_t> options) {
  Knob knob{knob_name(stage, what)};
  for (const std::int64_t option : options) {
    if (std::ranges::find(knob.options, option) == knob.options.end())
      knob.options.push_back(option);
  }
  // A staged copy has no name in a schedule, so nothing about it can be stored.
  if (knob.options.size() == 1 || nests[stage].is_copy) return options[0];
  const auto picked = choices_.find(knob.name);
  const bool valid =
      picked != choices_.end() && std::ranges::find(options, picked->second) != options.end();
  knob.chosen = valid ? picked->second : options[0];
  return knobs.emplace_back(std::move(knob)).chosen;
}

bool Planning::is_chosen(int stage, std::string_view what) const {
  return choices_.contains(knob_name(stage, what));
}

void Planning::refuse(int stage, std::string_view why) const {
  std::string place;
  for (int other = 0; other < std::ssize(wishes) && place.empty(); ++other) {
    const bool concerned =
        other == stage || (nests[other].place == Place::merged && nests[other].host == stage);
    if (concerned && wishes[other].said) place = wishes[other].said->place;
  }
  fail(ErrorCode::schedule, "{}{}cannot schedule {}: {}", place, place.empty() ? "" : ": ",
       name(stage), why);
}

std::vector<std::vector<int>> Planning::consumers() const {
  std::vector<std::vector<int>> all(graph.size());
  for (int stage = 0; stage < graph.size(); ++stage) {
    if (!graph.stages[stage].is_live()) continue;
    for (const int producer : graph.producers(stage)) all[producer].push_back(stage);
  }
  return all;
}

namespace {

// Gives the guards that it has taken off products, so that those are planned as plain ones.
std::vector<graph::LiftedGuard> group_stages(Planning& planning,
                                             const schedules::Directives& partial) {
  bind_stages(planning, partial);
  planning.graph = relax_guards(std::move(planning.graph));
  planning.graph = drop_implied_masks(std::move(planning.graph));
  inline_stages(planning);
  planning.graph = hoist_scales(std::move(planning.graph));
  merge_stages(planning);
  pair_terms(planning);
  // Tensor cores take no guard.
  auto [unguarded, guards] =
      graph::lift_guards(std::move(planning.graph), [&](const Reduction& reduction) {
        const std::optional<Gpu>& gpu = planning.problem.machine.gpu;
        return !gpu || !gpu::tensor_factors(reduction, *gpu);
      });
  planning.graph = std::move(unguarded);
  bind_loops(planning);
  form_groups(planning);
  return guards;
}

}  // namespace

void decide_groups(Planning& planning, const schedules::Directives& partial) {
  group_stages(planning, partial);
}

Plan plan(const Problem& problem, const schedules::Directives& partial, const Choices& choices) {
  return with_large_stack([&] {
    Planning planning(problem, choices);
    const std::vector<graph::LiftedGuard> guards = group_stages(planning, partial);
    stage_operands(planning);
    route_results(planning);
    planning.graph = restore_guards(std::move(planning.graph), guards, !problem.machine.gpu);
    dump("graph", [&] { return to_text(planning.graph); });
    return Plan{
        describe(planning, false), describe(planning, true), std::move(planning.knobs),
        std::make_shared<const ScheduledGraph>(std::move(static_cast<ScheduledGraph&>(planning)))};
  });
}

}  // namespace kiln::planner
