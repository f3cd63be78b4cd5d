// From a group's counts and a machine's ceilings to what bounds it, and what would help.
#pragma once

#include <span>

#include "explain/account.h"
#include "explain/analysis/survey.h"

namespace kiln::analysis {

struct Circumstances {
  Ceilings ceilings;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  std::optional<targets::Gpu> gpu = {};
  /// Of one call of the whole kernel.
  double seconds = 0;
};

struct Judgement {
  Explanation::Verdict verdict;
  Roof roof;
};

/// `kernels` are the group's on a GPU, and `seconds` is its measured time.
Judgement judge(const Group& group, std::span<const codegen::KernelUsage> kernels, double seconds,
                const Circumstances& circumstances);

}  // namespace kiln::analysis
