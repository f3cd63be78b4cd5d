// How long the tuner waits for a candidate to compile or run.
#pragma once

#include <functional>

#include "support/timing.h"

namespace kiln::tuner {

inline constexpr Seconds kNoTimeout = Seconds::max();

struct Timeouts {
  /// A candidate that takes longer has hung, which is a fault.
  Seconds hang = kNoTimeout;
  /// What is left of the search's budget, for a new worker's start too. Passing it is no fault.
  Seconds budget = kNoTimeout;
};

/// Polled during a wait, which ends once it returns true.
using Interrupted = std::function<bool()>;

/// Throws Failure if `spent` is beyond either timeout.
void check_timeouts(Seconds spent, Timeouts timeouts);

}  // namespace kiln::tuner
