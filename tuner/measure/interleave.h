// Interleaved timing: several kernels are timed in alternation, so that drift in the machine's
// speed cancels.
#pragma once

#include <chrono>
#include <functional>
#include <vector>
#include "support/timing.h"

namespace kiln::tuner {

/// How long one kernel is timed at a stretch: long enough to refill the caches after another
/// kernel, and shorter than most disturbances.
inline constexpr Seconds kSampleTime = std::chrono::milliseconds(2);

/// A kernel counts as faster than another below this ratio of their times. A smaller gain is noise.
inline constexpr double kFasterRatio = 0.99;

struct InterleaveOptions {
  /// Rounds go on until both of these are reached.
  Seconds duration = {};
  int rounds = 1;
  /// Timing ends early if a call of the last kernel clearly takes longer than this.
  Seconds cutoff = Seconds::max();
  /// It also ends once the rounds show whether the last kernel is faster than the first.
  bool until_decided = false;
};

/// Takes one sample of each kernel in each round, and returns the seconds of one call of each.
/// `sample` times a kernel, given by its index, for about the given duration. A kernel that is not
/// clearly faster or slower than the first ties with it.
std::vector<double> time_interleaved(std::size_t kernels,
                                     const std::function<double(std::size_t, Seconds)>& sample,
                                     const InterleaveOptions& options,
                                     const Clock& now = steady_now);

}  // namespace kiln::tuner
