// The measurement of one trial: a candidate is timed against the incumbent, the best so far, and
// its answer is verified if it is faster.
#pragma once

#include <string>
#include <string_view>

#include "tuner/measure/failure.h"
#include "tuner/measure/timeouts.h"

namespace kiln::tuner {

class Measurer;

/// Calls this long average out the machine's noise by themselves, and are timed alone.
inline constexpr Seconds kLongCall = std::chrono::milliseconds(100);

/// The incumbent and the candidate are object code.
struct Comparison {
  std::string_view incumbent;
  double incumbent_seconds = 0;
  std::string_view candidate;
  Timeouts timeouts = {};
  int part = 0;
};

struct ComparisonResult {
  Outcome outcome = Outcome::timed;
  /// The candidate's time over the incumbent's, or 0 if it failed.
  double ratio = 0;
  std::string message = {};
  /// How long it took to verify the answer, if that was done.
  Seconds verify_time = {};
};

/// A Failure of the candidate's is returned as the outcome, and not thrown.
ComparisonResult compare(Measurer& measurer, const Comparison& comparison);

}  // namespace kiln::tuner
