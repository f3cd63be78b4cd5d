// Diagnosing a measured group by the roofline model: what bounds it, how close it comes to the
// roof, and what would help.
#pragma once

#include <span>

#include "explain/analysis/plan_analysis.h"
#include "explain/profile.h"

namespace kiln::analysis {

struct RunContext {
  Ceilings ceilings;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  std::optional<targets::Gpu> gpu = {};
  /// Of one call of the whole kernel.
  double seconds = 0;
};

struct Diagnosis {
  Explanation::Verdict verdict;
  Roof roof;
};

/// `kernels` are the group's on a GPU, and `seconds` is its measured time.
Diagnosis diagnose(const GroupWork& group, std::span<const codegen::KernelUsage> kernels,
                   double seconds, const RunContext& context);

}  // namespace kiln::analysis
