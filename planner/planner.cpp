#include "planner/planner.h"

#include "graph/guarded_products.h"
#include "graph/masks.h"
#include "graph/normalise.h"
#include "graph/scales.h"
#include "graph/score_scales.h"
#include "graph/verify.h"
#include "planner/cpu/planner.h"
#include "planner/describe.h"
#include "planner/gpu/planner.h"
#include "planner/grouping.h"
#include "planner/inlining.h"
#include "planner/merging.h"
#include "planner/packing.h"
#include "planner/print.h"
#include "planner/size_classes.h"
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
  Graph operator()(std::string_view pass, Graph graph) {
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
  PassLog passes_;
};

ScheduledGraph tensorize(ScheduledGraph scheduled, const DevicePlanner& device) {
  for (const int stage : scheduled.sequence) {
    if (scheduled.graph.stages[stage].has_reduction())
      scheduled.nests[stage] = device.tensorize(scheduled, stage);
  }
  return scheduled;
}

ScheduledGraph run_passes(const Problem& problem, const schedules::Directives& partial,
                          const DevicePlanner& device, DecisionLog& log) {
  Checker checked;
  Graph graph = graph::normalise(problem.program, size_expressions(problem));
  graph.drop_unneeded();
  graph = checked("normalise", std::move(graph));
  const Placements placements = resolve_placements(graph, partial);

  graph = checked("fold score scales", fold_score_scales(std::move(graph)));
  graph = checked("relax guards", relax_guards(std::move(graph)));
  graph = checked("drop implied masks", drop_implied_masks(std::move(graph)));
  graph = checked("inline", inline_stages(std::move(graph), problem, placements, log));
  graph = checked("hoist scales", hoist_scales(std::move(graph)));
  graph = checked("merge", merge_stages(std::move(graph), placements, log));
  graph = checked("pack lanes", device.pack_lanes(std::move(graph)));

  // Guarded products are grouped, tiled and packed as plain ones.
  auto [plain, guards] = lift_guards(std::move(graph));
  graph = checked("lift guards", std::move(plain));

  const Constraints constraints = resolve_constraints(graph, placements, device, log);
  checked.show("resolve constraints", graph, constraints);
  const Groups groups = form_groups(problem, graph, constraints, device, log);
  checked.show("group and tile", groups);

  ScheduledGraph scheduled =
      checked("pack operands", pack_operands(problem, graph, groups, device, log));
  scheduled = checked("choose stores", choose_stores(std::move(scheduled), groups, device, log));
  scheduled.graph = restore_guards(std::move(scheduled.graph), guards);
  scheduled = checked("restore guards", std::move(scheduled));
  return checked("tensorize", tensorize(std::move(scheduled), device));
}

}  // namespace

Plan plan(const Problem& problem, const schedules::Directives& partial, const Choices& choices) {
  const std::unique_ptr<DevicePlanner> device =
      problem.machine.gpu ? gpu::make_planner() : cpu::make_planner(problem.machine);
  DecisionLog log(choices);
  const auto scheduled = std::make_shared<const ScheduledGraph>(
      with_large_stack([&] { return run_passes(problem, partial, *device, log); }));
  dump("graph", [&] { return with_large_stack([&] { return to_text(scheduled->graph); }); });
  return {describe(*scheduled, Naming::by_number), describe(*scheduled, Naming::by_name),
          log.knobs(), log.reasons(), scheduled};
}

}  // namespace kiln::planner
