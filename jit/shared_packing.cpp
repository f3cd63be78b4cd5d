#include "jit/shared_packing.h"

#include <algorithm>

#include "planner/bound_planner.h"
#include "planner/scheduled_graph.h"
#include "tile/lower.h"

namespace kiln::jit {
namespace {

/// All that decides the bytes of the packed constants.
struct Packing {
  explicit Packing(tile::Module module) : layouts(module.constant_bytes.size()) {
    for (tile::Buffer& buffer : module.buffers) {
      if (buffer.space == tile::Space::constant) {
        layouts[buffer.argument] = buffer.strides;
        layouts[buffer.argument].push_back(module.constant_bytes[buffer.argument]);
      }
      // Then no declaration is printed. Their order goes by the loops of calls.
      if (buffer.is_own()) buffer.space = tile::Space::local;
    }
    module.run.clear();
    loops = tile::to_text(module);
  }

  bool operator==(const Packing&) const = default;

  std::vector<std::vector<ir::Expr>> layouts;
  std::string loops;
};

// What the plan says of binding and of the stages that read constants, as far as that decides their
// packing.
schedules::Directives packing_directives(const planner::Plan& packer) {
  const graph::Graph& graph = packer.scheduled->graph;
  const auto is_constant = [&](int tensor) { return graph.is_constant(tensor); };
  schedules::Directives directives;
  for (const schedules::StageDirectives& stage : packer.numbered.stages) {
    if (graph.stages[stage.stage.number].prepared) {
      directives.stages.push_back(stage);
      continue;
    }
    schedules::StageDirectives kept{.stage = stage.stage, .vectorize = stage.vectorize};
    bool reads_constants = std::ranges::any_of(graph.producers(stage.stage.number), is_constant);
    for (const schedules::Staging& staging : stage.stagings) {
      if (!is_constant(staging.tensor.number)) continue;
      reads_constants = true;
      // A copy for each block is the call's own business.
      if (staging.kind != schedules::Staging::Kind::per_block) kept.stagings.push_back(staging);
    }
    const graph::Stage& own = graph.stages[stage.stage.number];
    if (own.is_live() && reads_constants && (own.has_reduction() || !kept.stagings.empty()))
      directives.stages.push_back(std::move(kept));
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
    return std::nullopt;
  };
  const auto following = [&](const Request& request, const schedules::Directives& directives) {
    return fitted(
        unless_refused([&] { return planner::plan_after(packer, request.problem, directives); }),
        nullptr);
  };

  for (const Candidate& candidate : candidates) {
    const std::optional<planner::Plan> plan = unless_refused([&] { return candidate.plan(); });
    if (auto own = fitted(plan, &candidate)) return own;
    // A size that is a constant in the variant alone may have let it fold more.
    if (auto unfolded = plan ? following(candidate.request, plan->numbered) : std::nullopt)
      return unfolded;
  }
  const Request& request = candidates.front().request;
  // Only the packer's complete schedule is sure to keep to the user's own.
  if (request.partial.stages.empty()) {
    if (auto partly = following(request, packing_directives(packer))) return partly;
  }
  return following(request, packer.numbered);
}

}  // namespace kiln::jit
