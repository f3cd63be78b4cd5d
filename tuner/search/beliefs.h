// What the trials so far suggest about each value of each knob.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "tuner/search/space.h"

namespace kiln::tuner {

/// A value for the knobs of one kin.
using Setting = std::pair<std::string, std::int64_t>;
using Settings = std::set<Setting>;

/// Costs are logarithms of times, so -0.05 is a gain of about 5%. The cost of a setting is against
/// leaving its knob to the planner.
class Beliefs {
 public:
  /// Going from one candidate to another changed the cost by `change`.
  void learn(const Settings& from, const Settings& to, double change);

  void note_proposal(const Setting& setting) { ++beliefs_[setting].proposals; }
  [[nodiscard]] bool is_untried(const Setting& setting) const { return of(setting).proposals == 0; }
  [[nodiscard]] double cost(const Setting& setting) const { return of(setting).cost; }

  /// The change in cost that one may hope for from turning `knob`, of that kin, to `value`. It is
  /// hopeful where little is known, and less so each time that the setting is proposed. `moved` is
  /// whether the knob's present value is the search's own.
  [[nodiscard]] double hope(const std::string& kin, const Knob& knob, bool moved,
                            std::int64_t value) const;

 private:
  struct Belief {
    double cost = 0;
    int proposals = 0;
    /// Whether a trial has shown its cost alone.
    bool measured = false;
  };

  [[nodiscard]] Belief of(const Setting& setting) const;
  [[nodiscard]] double sensitivity(const std::string& kin) const;

  std::map<Setting, Belief> beliefs_;
};

}  // namespace kiln::tuner
