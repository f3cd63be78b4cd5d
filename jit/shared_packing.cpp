#include "jit/shared_packing.h"

#include <algorithm>
#include <iterator>

#include "planner/scheduled_graph.h"
#include "tile/lower.h"

namespace kiln::jit {
namespace {

using planner::ScheduledGraph;

/// All that decides the bytes of the packed constants.
struct Packing {
  explicit Packing(tile::Module module) : layout(module.constant_bytes) {
    for (tile::Buffer& buffer : module.buffers) {
      if (buffer.space == tile::Space::workspace) buffer.space = tile::Space::local;
      if (buffer.space != tile::Space::constant) continue;
      layout.push_back(buffer.offset);
      layout.insert(layout.end(), buffer.strides.begin(), buffer.strides.end());
    }
    module.run.clear();
    loops = tile::to_text(module);
  }

  bool operator==(const Packing&) const = default;

  std::vector<ir::Expr> layout;
  std::string loops;
};

std::vector<int> prepared_stages(const ScheduledGraph& scheduled) {
  std::vector<int> stages;
  std::ranges::copy_if(scheduled.sequence, std::back_inserter(stages),
                       [&](int stage) { return scheduled.graph.stages[stage].prepared; });
  return stages;
}

// A tile of any width can read panels that are whole vectors, unless it is a matrix instruction's.
bool may_replace(const ScheduledGraph& scheduled, int copy, const ScheduledGraph& packer,
                 int packers_copy) {
  const graph::Stage& stage = scheduled.graph.stages[copy];
  const graph::Stage& other = packer.graph.stages[packers_copy];
  const planner::LoopNest& own = scheduled.nests[copy];
  const planner::LoopNest& wanted = packer.nests[packers_copy];
  if (stage.results[0].value != other.results[0].value ||
      !std::ranges::equal(stage.axes, other.axes, {}, &graph::Axis::extent, &graph::Axis::extent) ||
      own.vector_axis != wanted.vector_axis || own.panel_depth != wanted.panel_depth)
    return false;
  if (own.panel_width == wanted.panel_width) return true;
  return wanted.panel_width > 0 &&
         std::ranges::all_of(scheduled.graph.consumers()[copy], [&](int reader) {
           const planner::LoopNest& nest = scheduled.nests[reader];
           return !nest.tensorization && wanted.panel_width % nest.lanes == 0;
         });
}

// A schedule has no say in the layout of a copy, so this changes none.
planner::Plan with_copies_of(const ScheduledGraph& packer, planner::Plan plan) {
  auto scheduled = std::make_shared<ScheduledGraph>(*plan.scheduled);
  const std::vector<int> own = prepared_stages(*scheduled);
  const std::vector<int> wanted = prepared_stages(packer);
  for (std::size_t n = 0; n < std::min(own.size(), wanted.size()); ++n) {
    if (may_replace(*scheduled, own[n], packer, wanted[n]))
      scheduled->nests[own[n]] = packer.nests[wanted[n]];
  }
  plan.scheduled = std::move(scheduled);
  return plan;
}

// What the plan says of the stages that read constants, as far as it decides their packing.
schedules::Directives packing_directives(const planner::Plan& packer) {
  schedules::Directives directives;
  for (const schedules::StageDirectives& stage : packer.numbered.stages) {
    schedules::StageDirectives kept{.stage = stage.stage, .vectorize = stage.vectorize};
    for (schedules::Staging staging : stage.stagings) {
      staging.at.reset();
      if (packer.scheduled->graph.is_constant(staging.tensor.number))
        kept.stagings.push_back(std::move(staging));
    }
    if (!kept.stagings.empty()) directives.stages.push_back(std::move(kept));
  }
  return directives;
}

}  // namespace

std::optional<LoweredPlan> plan_with_packing_of(const planner::Plan& packer,
                                                std::span<const Candidate> candidates) {
  const Packing wanted(*tile::lower(packer));
  const auto fitted = [&](const std::optional<planner::Plan>& plan,
                          const Candidate* source) -> std::optional<LoweredPlan> {
    if (!plan) return std::nullopt;
    LoweredPlan lowered{*plan, tile::lower(*plan), source};
    if (Packing(*lowered.module) == wanted) return lowered;
    lowered = {with_copies_of(*packer.scheduled, *plan)};
    lowered.module = tile::lower(lowered.plan);
    if (Packing(*lowered.module) == wanted) return lowered;
    return std::nullopt;
  };

  for (const Candidate& candidate : candidates) {
    if (auto own = fitted(unless_refused([&] { return candidate.plan(); }), &candidate)) return own;
  }
  const Request& request = candidates.front().request;
  const auto following = [&](const schedules::Directives& directives) {
    return fitted(unless_refused([&] { return planner::plan(request.problem, directives); }),
                  nullptr);
  };
  // Only the packer's complete schedule is sure to keep to the user's own.
  if (request.partial.stages.empty()) {
    if (auto partly = following(packing_directives(packer))) return partly;
  }
  return following(packer.numbered);
}

}  // namespace kiln::jit
