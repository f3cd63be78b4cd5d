// Timing each group of a kernel by itself.
#pragma once

#include <optional>
#include <vector>

#include "explain/analysis/plan_analysis.h"
#include "jit/request.h"
#include "tuner/measure/cache_flusher.h"
#include "tuner/measure/whole.h"
#include "tuner/measure/workload.h"

namespace kiln::analysis {

struct GroupTimes {
  /// Of one call of the whole kernel.
  double whole = 0;
  /// Of one call of each group. Nothing for one that fails when it is repeated.
  std::vector<std::optional<double>> groups;
};

struct TimingSetup {
  tuner::Workload& workload;
  tuner::CacheFlusher& flusher;
  tuner::CacheState cache_state = {};
  /// How long to time the whole kernel for, and all of its groups together.
  Seconds whole_duration = {};
  Seconds groups_duration = {};
};

/// `kernel` is the one that `analysed` describes, and is not changed: each group is compiled again,
/// alone. `call_seconds` is what an empty call costs.
GroupTimes time_groups(const jit::Request& request, const PlanAnalysis& analysed,
                       const Kernel& kernel, const TimingSetup& setup, double call_seconds);

}  // namespace kiln::analysis
