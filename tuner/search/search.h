// The search loop: propose, compile and measure candidates until the time budget is spent, and then
// compare the best.
#pragma once

#include <kiln/tune.h>

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cache/records.h"
#include "tuner/measure/measurer.h"
#include "tuner/search/strategy.h"

namespace kiln::tuner {

struct SearchResult;

struct SearchOptions {
  /// By the measurer's clock.
  Seconds start = {};
  Seconds budget = {};
  /// The trials of earlier runs of this same search. None of them is repeated.
  std::vector<cache::Trial> history = {};
  /// The winner that would be used without this search, and the choices that once led to it. It is
  /// in the final comparison however short the search, so only a faster one replaces it.
  std::optional<Plan> previous_winner = {};
  Choices previous_choices = {};
  /// Choices that won elsewhere, to try before the strategy's.
  std::vector<Choices> hints = {};
  /// A plan from outside the space. It is timed in the final comparison, but cannot win.
  std::optional<Plan> baseline = {};
  /// Called as each trial ends, in this order.
  std::function<void(const cache::Trial&)> record = {};
  std::function<bool(const TuneProgress&)> progress = {};
  /// Called with the best so far, whenever a trial has changed that.
  std::function<void(const SearchResult&)> improved = {};
  /// As in TuneOptions.
  Interrupted interrupted = {};
};

struct SearchResult {
  /// The winner.
  Plan plan;
  Choices choices;
  std::string object;

  /// It includes the history's, and leaves out duplicates.
  int trials = 0;
  int resumed_trials = 0;
  double default_seconds = 0;
  double best_seconds = 0;
  std::optional<double> baseline_seconds;
  std::vector<TuneFault> faults;
  /// If not, the winner is only the best so far. If not even the default could be timed, there is
  /// no winner, and `default_seconds` is 0.
  bool had_final_comparison = false;
  /// Whether a callback stopped the search, and what it threw.
  bool stopped = false;
  std::exception_ptr interruption;
};

/// A candidate that fails is a fault in the result. A default that fails throws.
SearchResult search(const SearchSpace& space, SearchStrategy& strategy, Measurer& measurer,
                    const SearchOptions& options);

}  // namespace kiln::tuner
