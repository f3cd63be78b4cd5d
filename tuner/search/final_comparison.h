// The final comparison, which ends a search: the best few candidates are timed again, interleaved
// with the default.
#pragma once

#include <optional>
#include <vector>

#include "tuner/search/candidate.h"
#include "tuner/search/stop_signal.h"
#include "tuner/search/time_budget.h"
#include "tuner/search/trial_log.h"

namespace kiln::tuner {

/// The candidates that may be in the final comparison. All are compiled.
struct Shortlist {
  /// The default schedule, and the seconds of its call.
  Candidate default_candidate;
  double default_seconds = 0;
  /// The best so far, which is verified. It may be the default.
  Candidate incumbent;
  /// Earlier incumbents, and candidates that came close to one.
  std::vector<Candidate> runners_up;
  /// As in SearchOptions.
  std::optional<Candidate> previous_winner;
  std::optional<Candidate> baseline;
};

/// Returns the fastest candidate with a correct answer if that beats the default, and else the
/// default. Null if it was interrupted. A previous winner that turns out wrong leaves the
/// shortlist.
const Candidate* run_final_comparison(int part, Shortlist& shortlist, Measurer& measurer,
                                      const TimeBudget& budget, const StopSignal& stop,
                                      TrialLog& log);

}  // namespace kiln::tuner
