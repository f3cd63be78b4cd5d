// The surrogate model: an additive estimate, learnt from the trials, of what each value of each
// knob gains or loses.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "tuner/search/space.h"

namespace kiln::tuner {

/// An equivalence class of knobs, and a value for them.
using Setting = std::pair<std::string, std::int64_t>;
using Settings = std::set<Setting>;

/// Costs are logarithms of times, so -0.05 is a gain of about 5%. A setting's cost is relative to
/// leaving its knob to the planner.
class SurrogateModel {
 public:
  /// Updates the estimates, given that going from one candidate to another changed the cost by
  /// `change`.
  void learn(const Settings& from, const Settings& to, double change);

  void note_proposal(const Setting& setting) { ++estimates_[setting].proposals; }
  [[nodiscard]] bool is_untried(const Setting& setting) const { return of(setting).proposals == 0; }
  [[nodiscard]] double cost(const Setting& setting) const { return of(setting).cost; }

  /// The acquisition function: an optimistic estimate of the change in cost from setting `knob`, of
  /// that class, to `value`. Lower is more promising. It favours settings of which little is known,
  /// and rises each time that one is proposed. `is_set` says that the search, and not the planner,
  /// chose the knob's present value.
  [[nodiscard]] double acquisition_score(const std::string& knob_class, const Knob& knob,
                                         bool is_set, std::int64_t value) const;

 private:
  struct Estimate {
    double cost = 0;
    int proposals = 0;
    /// Whether a trial has changed this setting alone.
    bool measured = false;
  };

  [[nodiscard]] Estimate of(const Setting& setting) const;
  [[nodiscard]] double sensitivity(const std::string& knob_class) const;

  std::map<Setting, Estimate> estimates_;
};

}  // namespace kiln::tuner
