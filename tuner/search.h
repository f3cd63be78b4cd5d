// The search for the fastest plan within a time budget.
#pragma once

#include <kiln/tune.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schedules/planner.h"
#include "tuner/lab.h"

namespace kiln::tuner {

/// The plan for some choices. No choices give the default. It may throw ErrorCode::schedule for
/// choices that do not go together.
using Space = std::function<schedules::Plan(const schedules::Choices&)>;

struct SearchOptions {
  /// By the lab's clock.
  Seconds start = {};
  Seconds deadline = {};
  /// An earlier winner, to try before any other: the choices that led to it, and its plan.
  schedules::Choices seed_choices = {};
  std::optional<schedules::Plan> seed = {};
  /// A plan from outside the space. It is timed beside the finalists, but cannot win.
  std::optional<schedules::Plan> rival = {};
  std::function<bool(const TuneProgress&)> progress = {};
};

struct SearchResult {
  /// The winner.
  schedules::Plan plan;
  schedules::Choices choices;
  std::string object;

  int trials = 0;
  double default_seconds = 0;
  double best_seconds = 0;
  std::optional<double> rival_seconds;
  std::vector<TuneFault> faults;
  /// By the progress callback.
  bool stopped = false;
};

/// A candidate that fails is a fault in the result. A default that fails throws.
SearchResult search(const Space& space, Lab& lab, const SearchOptions& options);

}  // namespace kiln::tuner
