// The log of a search's trials. It passes each to the callbacks that store it and show progress,
// and builds the result.
#pragma once

#include <cstdint>
#include <string>

#include "tuner/search/candidate.h"
#include "tuner/search/search.h"

namespace kiln::tuner {

/// The hash of object code, for cache::Trial::code.
std::uint64_t code_hash(std::string_view object);

class TrialLog {
 public:
  /// It starts with the trials and faults of the history. The options must outlive it.
  TrialLog(const SearchSpace& space, const SearchOptions& options);

  /// `default_seconds` is as this run found it. The default is a trial unless the history has it.
  void add_default(const Candidate& default_candidate, double default_seconds, Seconds elapsed);

  void add_trial(const Candidate& candidate, const ComparisonResult& result, Seconds elapsed);

  /// For a failure outside a trial. It is ignored unless it is a fault.
  void add_failure(const Plan& plan, const Failure& failure);

  [[nodiscard]] bool is_stopped() const { return result_.stopped; }

  /// Polls the options' `interrupted`. Once that is true the search is stopped, with no final
  /// comparison.
  bool is_interrupted();

  SearchResult finish(const Candidate& winner, double default_seconds) &&;

 private:
  void set_winner(const Candidate& winner, double default_seconds);
  void add_fault(const Plan& plan, const std::string& message);
  void report_progress(const Candidate& candidate, Seconds elapsed);

  const SearchOptions& options_;
  SearchResult result_;
  /// The default's seconds in this run, and in the first, which stored times are scaled to.
  double default_seconds_ = 0;
  double stored_scale_ = 0;
  double best_relative_time_ = 1;
  /// How long earlier runs took.
  double earlier_seconds_ = 0;
  bool interrupted_ = false;
};

}  // namespace kiln::tuner
