// A search's account of its trials: for the cache, for the progress callback and for the result.
#pragma once

#include <cstdint>
#include <string>

#include "tuner/search/candidate.h"
#include "tuner/search/search.h"

namespace kiln::tuner {

/// As in cache::Trial.
std::uint64_t code_of(std::string_view object);

class Journal {
 public:
  /// It takes in the history's trials and faults. The options must outlive it.
  Journal(const Space& space, const SearchOptions& options);

  /// `default_seconds` is as this run found it. The default is a trial unless the history has it.
  void open(const Candidate& standard, double default_seconds, Seconds elapsed);

  void add_trial(const Candidate& candidate, const Verdict& verdict, Seconds elapsed);

  /// For a failure outside a trial. It is ignored unless it is a fault.
  void add_failure(const Plan& plan, const Failure& failure);

  [[nodiscard]] bool is_stopped() const { return result_.stopped; }

  /// Asks the options, until the answer is yes. The search is then stopped, and gets no final.
  bool is_interrupted();

  SearchResult close(const Candidate& winner, double default_seconds) &&;

 private:
  void set_winner(const Candidate& winner, double default_seconds);
  void add_fault(const Plan& plan, const std::string& message);
  void show(const Candidate& candidate, Seconds elapsed);

  const SearchOptions& options_;
  SearchResult result_;
  /// The default's seconds now, and as the stored trials have it.
  double default_seconds_ = 0;
  double stored_scale_ = 0;
  double best_pace_ = 1;
  /// How long earlier runs took.
  double earlier_seconds_ = 0;
  bool interrupted_ = false;
};

}  // namespace kiln::tuner
