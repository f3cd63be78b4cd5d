#include "planner/placements.h"

#include <fmt/core.h>

#include "support/fail.h"

namespace kiln::planner {
namespace {

const ir::TensorInfo* users_tensor(const Graph& graph, int tensor) {
  const int source = graph.tensors[tensor].source;
  return source < 0 || graph.program->tensors[source].internal ? nullptr
                                                               : &graph.program->tensors[source];
}

bool shapes_loops(const schedules::StageDirectives& said) {
  return said.split || said.cluster || said.persistent || !said.blocks.empty() ||
         !said.tiles.empty() || !said.unrolls.empty() || !said.order.empty() || said.parallel ||
         said.vectorize || !said.stagings.empty();
}

}  // namespace

Placements resolve_placements(const Graph& graph, const schedules::Directives& directives) {
  Placements placements(graph.size());
  for (const schedules::StageDirectives& said : directives.stages) {
    const int stage = find_tensor(graph, said.stage, said.place);
    StagePlacement& placement = placements[stage];
    const bool repeated = placement.said.has_value();
    placement.said = said;
    if (repeated) refuse(graph, placements, stage, "the schedule mentions it under two names");
    if (graph.is_input(stage))
      refuse(graph, placements, stage,
             "it is an input; to copy it, use stage() on a stage that reads it");

    placement.keep |= shapes_loops(said);
    for (const schedules::Staging& staging : said.stagings) {
      placements[find_tensor(graph, staging.tensor, said.place)].keep |=
          staging.kind != schedules::Staging::Kind::in_place;
    }
    if (!said.placement) continue;
    placement.kind = said.placement->kind;
    if (placement.kind == schedules::Placement::Kind::inlined && shapes_loops(said) &&
        !graph.stages[stage].has_reduction()) {
      refuse(graph, placements, stage, "it is inlined, so it has no loops to arrange");
    }
    if (placement.kind != schedules::Placement::Kind::fused) continue;
    placement.consumer = find_tensor(graph, said.placement->consumer, said.place);
    // Only a group with companions takes a later stage, and that at one of its root's loops.
    const bool may_be_later = said.placement->at && !graph.is_input(placement.consumer);
    if (placement.consumer == stage || (placement.consumer < stage && !may_be_later)) {
      refuse(graph, placements, stage,
             fmt::format("it cannot be fused into {}, which does not come after it",
                         graph.tensors[placement.consumer].name));
    }
    // A stage that was rewritten away is no place to go.
    if (!graph.stages[placement.consumer].is_live()) placement.kind.reset();
    placements[placement.consumer].keep = true;
  }
  return placements;
}

int find_tensor(const Graph& graph, const schedules::StageName& name, const std::string& source) {
  if (name.name.empty() && name.number >= 0 && name.number < graph.size()) return name.number;
  int by_name = -1;
  std::string known;
  for (int tensor = 0; tensor < graph.size(); ++tensor) {
    const ir::TensorInfo* info = users_tensor(graph, tensor);
    if (info == nullptr) continue;
    if (name.identity != 0 && info->identity == name.identity) return tensor;
    if (info->name == name.name) by_name = tensor;
    if (known.size() < 400) {
      known += (known.empty() ? "" : ", ") + info->name;
    } else if (!known.ends_with("...")) {
      known += ", ...";
    }
  }
  if (by_name >= 0) return by_name;
  fail(ErrorCode::schedule,
       "{}{}the schedule names {}, which is not in the program; its tensors are {}", source,
       source.empty() ? "" : ": ", name.name.empty() ? fmt::format("%{}", name.number) : name.name,
       known);
}

void refuse(const Graph& graph, int stage, const std::string& source, std::string_view why) {
  fail(ErrorCode::schedule, "{}{}cannot schedule {}: {}", source, source.empty() ? "" : ": ",
       graph.tensors[stage].name, why);
}

void refuse(const Graph& graph, const Placements& placements, int stage, std::string_view why) {
  std::string source;
  for (int other = 0; other <= stage && source.empty(); ++other) {
    const bool concerned = other == stage || graph.stages[other].removal.host == stage;
    if (concerned && placements[other].said) source = placements[other].said->place;
  }
  refuse(graph, stage, source, why);
}

}  // namespace kiln::planner
