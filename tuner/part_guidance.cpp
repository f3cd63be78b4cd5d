#include "tuner/part_guidance.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "planner/scheduled_graph.h"
#include "tuner/knob_name.h"

namespace kiln::tuner {
namespace {

/// What an element of a stage with no reduction costs, in terms of a sum, beyond its reads.
constexpr double kElementCost = 8;
constexpr double kLeastImportance = 0.15;
/// Of a knob that gives a stage loops, or takes them away.
constexpr double kOfStructure = 0.6;

/// For each stage with loops. That of a group's root includes its members'.
std::map<std::size_t, double> work_by_stage(const planner::ScheduledGraph& scheduled) {
  std::map<std::size_t, double> work;
  for (const int number : scheduled.sequence) {
    const graph::Stage& stage = scheduled.graph.stages[number];
    double own =
        stage.prepared ? 0
        : stage.has_reduction()
            ? 1
            : kElementCost + static_cast<double>(graph::reads_in(stage.expressions()).size());
    for (const std::int64_t extent : scheduled.typical_extents(number))
      own *= static_cast<double>(extent);
    work[number] += own;
    if (const int root = scheduled.root_of(number); root != number) work[root] += own;
  }
  return work;
}

}  // namespace

Guidance guidance_for(const Plan& plan, std::shared_ptr<SharedEffects> effects) {
  const std::map<std::size_t, double> work = work_by_stage(*plan.scheduled);
  double most = 1;
  std::map<std::size_t, std::string> shapes;
  for (const auto& [number, own] : work) {
    most = std::max(most, own);
    const graph::Stage& stage = plan.scheduled->graph.stages[number];
    shapes[number] = fmt::format("{} of {}", stage.rank(), stage.axis_count());
  }
  const auto importance = [work, most](const std::string& knob) {
    const KnobName name(knob);
    // The user has asked for these to be tried.
    if (name.what.starts_with(".given.")) return 1.0;
    const auto found = work.find(name.stage);
    if (found == work.end()) return kOfStructure;
    const bool is_structural = name.what == ".fuse" || name.what == ".inline";
    return std::max(std::sqrt(found->second / most),
                    is_structural ? kOfStructure : kLeastImportance);
  };
  const auto kind = [shapes](const std::string& knob) {
    const KnobName name(knob);
    const auto found = shapes.find(name.stage);
    return (found != shapes.end() ? found->second : "") + name.what;
  };
  return {importance, kind, std::move(effects)};
}

}  // namespace kiln::tuner
