// Which choices to try next. This knows knobs, and nothing of what they mean.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "schedules/planner.h"
#include "tuner/random.h"

namespace kiln::tuner {

/// A place in the search space: the choices that were made, and the knobs of their plan.
struct Point {
  schedules::Choices choices;
  std::vector<schedules::Knob> knobs;
};

class Moves {
 public:
  /// Choices one step from `best`, or several random steps once the promising ones are used up.
  /// Single steps are never repeated, but random ones may be. Nothing if `best` has no knobs.
  std::optional<schedules::Choices> next(const Point& best);

  /// Whether any single step from `best` is yet to be proposed.
  [[nodiscard]] bool has_steps(const Point& best) const { return best_step(best).has_value(); }

 private:
  using Setting = std::pair<std::string, std::int64_t>;
  struct Step {
    Setting setting;
    /// 0 is the most promising.
    int rank = 0;
  };

  [[nodiscard]] std::optional<Step> best_step(const Point& from) const;
  schedules::Choices leap(const Point& from);
  std::size_t below(std::size_t limit);

  /// For each point that was once the best, the steps proposed from it.
  std::set<std::pair<schedules::Choices, Setting>> taken_;
  /// How often each setting was proposed, from anywhere.
  std::map<Setting, int> tries_;
  int proposals_ = 0;
  Random random_;
};

}  // namespace kiln::tuner
