// Timing each group of a kernel by itself.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "explain/analysis/plan_analysis.h"
#include "jit/request.h"

namespace kiln::analysis {

struct GroupTimes {
  /// Of one call of the whole kernel.
  double whole = 0;
  /// Of one call of each group. Nothing for one that fails when it is repeated.
  std::vector<std::optional<double>> groups;
};

/// `kernel` is the one that `analysed` describes, and is not changed: each group is compiled again,
/// alone. `inputs` are as in ExplainOptions, and `call_seconds` is what an empty call costs.
GroupTimes time_groups(const jit::Request& request, const PlanAnalysis& analysed,
                       const Kernel& kernel, std::span<const Buffer> inputs, double call_seconds);

}  // namespace kiln::analysis
