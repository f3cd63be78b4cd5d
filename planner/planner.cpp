#include "planner/planner.h"

#include "graph/guarded_products.h"
#include "graph/masks.h"
#include "graph/normalise.h"
#include "graph/scales.h"
#include "graph/score_scales.h"
#include "graph/verify.h"
#include "planner/bound_planner.h"
#include "planner/constant_panels.h"
#include "planner/constant_tables.h"
#include "planner/cpu/planner.h"
#include "planner/describe.h"
#include "planner/folding.h"
#include "planner/gpu/planner.h"
#include "planner/grouping.h"
#include "planner/inlining.h"
#include "planner/joint_sums.h"
#include "planner/merging.h"
#include "planner/packing.h"
#include "planner/print.h"
#include "planner/size_classes.h"
#include "planner/snapshots.h"
#include "planner/stores.h"
#include "planner/verify.h"
#include "support/log.h"
#include "support/pass_log.h"
#include "support/stack.h"

namespace kiln::planner {
namespace {

// Verifies what a pass gives, and shows it under KILN_DUMP=passes.
class Checker {
 public:
  explicit Checker(bool is_on = true) : is_on_(is_on) {}

  Graph operator()(std::string_view pass, Graph graph) {
    if (!is_on_) return graph;
    passes_.after(pass, [&] { return to_text(graph); });
    verify(graph);
    return graph;
  }

  ScheduledGraph operator()(std::string_view pass, ScheduledGraph scheduled) {
    passes_.after(pass, [&] { return to_text(scheduled); });
    verify(scheduled);
    return scheduled;
  }

  void show(std::string_view pass, const auto&... result) {
    passes_.after(pass, [&] { return to_text(result...); });
  }

 private:
  bool is_on_;
  PassLog passes_;
};

ScheduledGraph tensorize(ScheduledGraph scheduled, const DevicePlanner& device) {
  for (const int stage : scheduled.sequence) {
    if (scheduled.graph.stages[stage].has_reduction())
      scheduled.nests[stage] = device.tensorize(scheduled, stage);
  }
  return scheduled;
}

// A graph whose stages are final, but for the copies of operands.
struct Rewritten {
  Graph graph;
  std::vector<graph::LiftedGuard> guards;
  std::vector<JointSums> joints;
};

Rewritten rewrite(const Problem& problem, Graph graph, const Placements& placements,
                  const std::vector<JointSums>& joints, const DevicePlanner& device,
                  const ScheduledGraph* packer, Checker& checked, DecisionLog& log) {
  for (const JointSums& joint : joints)
    graph = checked("share producers", share_producers(std::move(graph), joint));
  MergeLimits limits(graph, joints);
  graph = checked("inline", inline_stages(std::move(graph), problem, placements, log));
  graph = checked("hoist scales", hoist_scales(std::move(graph)));
  graph =
      checked("fold stages", fold_stages(std::move(graph), problem, placements, joints, packer));
  limits.separate_prepared(graph);
  graph = checked("merge", merge_stages(std::move(graph), placements, limits, log));
  graph = checked("pack lanes", device.pack_lanes(std::move(graph)));

  // Guarded products are grouped, tiled and packed as plain ones.
  auto [plain, guards] = lift_guards(std::move(graph));
  graph = checked("lift guards", std::move(plain));
  std::vector<JointSums> merged = after_merging(graph, joints);
  return {std::move(graph), std::move(guards), std::move(merged)};
}

// A trial of the passes up to grouping, which leaves no trace.
GroupTimes time_groups(const Problem& problem, const Graph& original, const Placements& placements,
                       const std::vector<JointSums>& joints, const DevicePlanner& device) {
  Checker silent(false);
  DecisionLog log;
  const Rewritten trial =
      rewrite(problem, original, placements, joints, device, nullptr, silent, log);
  const Graph& graph = trial.graph;
  const Constraints constraints = resolve_constraints(graph, placements, log);
  GroupTimes times{std::vector(graph.size(), -1)};
  for (const Group& group : form_groups(problem, graph, constraints, trial.joints, device, log)) {
    for (const int stage : group.stages())
      times.group_of[stage] = static_cast<int>(times.cycles.size());
    times.cycles.push_back(device.estimate_cycles(group));
  }
  for (int stage = graph.size() - 1; stage >= 0; --stage) {
    if (const int host = graph.stages[stage].removal.host; host >= 0)
      times.group_of[stage] = times.group_of[host];
  }
  return times;
}

ScheduledGraph run_passes(const Problem& problem, const schedules::Directives& partial,
                          const DevicePlanner& device, const ScheduledGraph* packer,
                          DecisionLog& log) {
  Checker checked;
  Graph normal = graph::normalise(problem.program, size_expressions(problem));
  normal.drop_unneeded();
  normal = checked("normalise", std::move(normal));
  Placements placements = resolve_placements(normal, partial);

  normal = checked("fold score scales", fold_score_scales(std::move(normal)));
  normal = checked("relax guards", relax_guards(std::move(normal)));
  normal = checked("drop implied masks", drop_implied_masks(std::move(normal)));
  placements = keep_costly_constants(problem, normal, std::move(placements), packer);

  const TimeGroups time = [&](const std::vector<JointSums>& joints) {
    return time_groups(problem, normal, placements, joints, device);
  };
  const std::vector<JointSums> chosen = choose_joint_sums(problem, normal, placements, time, log);
  const auto [graph, guards, joints] =
      rewrite(problem, std::move(normal), placements, chosen, device, packer, checked, log);

  const Constraints constraints = resolve_constraints(graph, placements, log);
  checked.show("resolve constraints", graph, constraints);
  const Groups groups = form_groups(problem, graph, constraints, joints, device, log);
  checked.show("group and tile", groups);

  ScheduledGraph scheduled =
      checked("pack operands",
              pack_operands(problem, graph, groups, running_order(graph, joints), device, log));
  scheduled = checked("choose stores", choose_stores(std::move(scheduled), groups, device, log));
  scheduled =
      checked("tabulate constants", tabulate_constants(std::move(scheduled), device, packer));
  scheduled =
      checked("keep constants in panels", keep_constants_in_panels(std::move(scheduled), device));
  scheduled.graph = restore_guards(std::move(scheduled.graph), guards);
  scheduled = checked("restore guards", std::move(scheduled));
  scheduled = checked("take snapshots", take_snapshots(std::move(scheduled), device));
  return checked("tensorize", tensorize(std::move(scheduled), device));
}

Plan make_plan(const Problem& problem, const schedules::Directives& partial, const Choices& choices,
               const ScheduledGraph* packer) {
  const std::unique_ptr<DevicePlanner> device =
      problem.machine.gpu ? gpu::make_planner() : cpu::make_planner(problem.machine);
  DecisionLog log(choices);
  const auto scheduled = std::make_shared<const ScheduledGraph>(
      with_large_stack([&] { return run_passes(problem, partial, *device, packer, log); }));
  dump("graph", [&] { return with_large_stack([&] { return to_text(scheduled->graph); }); });
  return {describe(*scheduled, Naming::by_number), describe(*scheduled, Naming::by_name),
          log.knobs(), log.reasons(), scheduled};
}

}  // namespace

Plan plan(const Problem& problem, const schedules::Directives& partial, const Choices& choices) {
  return make_plan(problem, partial, choices, nullptr);
}

Plan plan_after(const Plan& packer, const Problem& problem, const schedules::Directives& partial) {
  return make_plan(problem, partial, {}, packer.scheduled.get());
}

}  // namespace kiln::planner
