// The search: propose, compile and measure candidates until the time budget is spent, and then
// compare the best. A small program is a search of one part.
#pragma once

#include <kiln/tune.h>

#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/records.h"
#include "tuner/measure/measurer.h"
#include "tuner/search/strategy.h"

namespace kiln::tuner {

struct PartResult {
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
  /// If not, the winner is only the best so far.
  bool had_final_comparison = false;
  /// Its share of the search's time.
  double effort = 1;
};

struct SearchResult {
  /// If not even the defaults could be timed there are no winners, and `default_seconds` is 0.
  std::vector<PartResult> parts;
  /// Of the whole program. They are the sums of the parts' times, one for each step.
  double default_seconds = 0;
  double best_seconds = 0;
  /// For a large program: whether its winners together are known to be no slower than the defaults,
  /// or than the winners before them. Otherwise they must not be stored.
  bool is_confirmed = false;
  /// Whether WholeOptions::one_kernel was faster than they are. `best_seconds` is then its own.
  bool keeps_one_kernel = false;
  /// If the search ended with gains that it could not confirm, the reason.
  std::string why_unconfirmed;
  /// Whether a callback stopped the search, and what it threw.
  bool stopped = false;
  std::exception_ptr interruption;
};

/// What is searched, and what earlier runs have left of it.
struct SearchPart {
  const SearchSpace* space = nullptr;
  SearchStrategy* strategy = nullptr;
  /// The trials of earlier runs of this same search. None of them is repeated.
  std::vector<cache::Trial> history = {};
  /// An earlier winner, and the choices that once led to it. It is in the final comparison however
  /// short the search, so only a faster one replaces it.
  std::optional<Plan> previous_winner = {};
  Choices previous_choices = {};
  /// Whether compile() would use that winner, were it not for this search.
  bool previous_is_in_use = true;
  /// Choices that won elsewhere, to try before the strategy's.
  std::vector<Choices> hints = {};
  /// A plan from outside the space. It is timed in the final comparison, but cannot win.
  std::optional<Plan> baseline = {};
  /// Called as each trial ends.
  std::function<void(const cache::Trial&)> record = {};
  /// Called with the best so far, whenever a trial has changed that.
  std::function<void(const PartResult&)> improved = {};

  /// These are for a part of a large program. The first two are as in TunePart.
  std::string name = {};
  int count = 1;
  /// Any multiple of the least time of one step, if it is the same for all parts.
  double roofline_cost = 1;
};

/// What a search needs to know of a large program.
struct WholeOptions {
  /// The whole's schedule, from a complete one for each part.
  std::function<Schedule(std::span<const schedules::Directives>)> schedule_of;
  /// The text of a schedule for it as one kernel, if that is what compile() would use.
  std::string one_kernel = {};
  /// Whether time must be left for compiling every part once more.
  bool compiles_afterwards = false;
  /// Called whenever the best so far has been confirmed, before the search has ended.
  std::function<void(const SearchResult&)> confirmed = {};
};

struct SearchOptions {
  /// By the measurer's clock.
  Seconds start = {};
  Seconds budget = {};
  /// As in TuneOptions.
  std::function<bool(const TuneProgress&)> progress = {};
  Interrupted interrupted = {};
  /// Nothing for a small program.
  std::optional<WholeOptions> whole = {};
};

/// `parts` are in the order of the measurer's. A candidate that fails is a fault in the result. A
/// default that fails throws.
SearchResult search(std::span<const SearchPart> parts, Measurer& measurer,
                    const SearchOptions& options);

}  // namespace kiln::tuner
