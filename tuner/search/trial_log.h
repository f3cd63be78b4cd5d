// The log of a part's trials. It counts them and their faults, and passes each to the callback that
// stores it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tuner/search/candidate.h"
#include "tuner/search/search.h"

namespace kiln::tuner {

/// The hash of object code, for cache::Trial::code.
std::uint64_t code_hash(std::string_view object);

class TrialLog {
 public:
  /// It starts with the trials and faults of the history. `part` must outlive it. `elapsed` gives
  /// the time that this run has spent on the part, and `on_trial` is called after each trial.
  TrialLog(const SearchPart& part, Clock elapsed, std::function<void(const Candidate&)> on_trial);

  /// `default_seconds` is as this run found it. The default is a trial unless the history has it.
  void add_default(const Candidate& default_candidate, double default_seconds);

  void add_trial(const Candidate& candidate, const ComparisonResult& result);

  /// For a failure outside a trial. It is ignored unless it is a fault.
  void add_failure(const Plan& plan, const Failure& failure);

  [[nodiscard]] TunePart progress() const;
  /// The trials since the best so far was found.
  [[nodiscard]] int fruitless_trials() const { return fruitless_trials_; }
  /// How long earlier runs took.
  [[nodiscard]] double earlier_seconds() const { return earlier_seconds_; }

  [[nodiscard]] PartResult result(const Candidate& winner, double default_seconds) const;

 private:
  void count(Outcome outcome);
  void add_fault(const Plan& plan, const std::string& message);

  const SearchPart& part_;
  Clock elapsed_;
  std::function<void(const Candidate&)> on_trial_;
  int trials_ = 0;
  int resumed_trials_ = 0;
  int fruitless_trials_ = 0;
  std::vector<TuneFault> faults_;
  /// The default's seconds in this run, and in the first, which stored times are scaled to.
  double default_seconds_ = 0;
  double stored_scale_ = 0;
  double best_relative_time_ = 1;
  double earlier_seconds_ = 0;
};

}  // namespace kiln::tuner
