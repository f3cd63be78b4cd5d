// The search for the fastest plan within a time budget.
#pragma once

#include <kiln/tune.h>

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cache/records.h"
#include "tuner/measure/lab.h"
#include "tuner/search/space.h"

namespace kiln::tuner {

struct SearchResult;

struct SearchOptions {
  /// By the lab's clock.
  Seconds start = {};
  Seconds budget = {};
  /// Those of earlier runs of this same search. None of them is tried again.
  std::vector<cache::Trial> history = {};
  /// The winner that would be used without this search, and the choices that once led to it. It is
  /// in the final however early that comes, so it loses its place only to a faster one.
  std::optional<Plan> holder = {};
  Choices holder_choices = {};
  /// What won elsewhere, to try before any other.
  std::vector<Choices> hints = {};
  /// A plan from outside the space. It is timed beside the finalists, but cannot win.
  std::optional<Plan> rival = {};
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

  /// With the history's. Duplicates do not count.
  int trials = 0;
  int resumed_trials = 0;
  double default_seconds = 0;
  double best_seconds = 0;
  std::optional<double> rival_seconds;
  std::vector<TuneFault> faults;
  /// Without one, the winner is only the best so far. If not even the default could be timed, there
  /// is none, and `default_seconds` is 0.
  bool had_final = false;
  /// By a callback, and what that threw.
  bool stopped = false;
  std::exception_ptr interruption;
};

/// A candidate that fails is a fault in the result. A default that fails throws.
SearchResult search(const Space& space, Strategy& strategy, Lab& lab, const SearchOptions& options);

}  // namespace kiln::tuner
