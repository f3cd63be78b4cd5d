// The tuner's strategy: the most hopeful step from the best so far, and random leaps as hope fades.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <set>

#include "tuner/random.h"
#include "tuner/search/beliefs.h"
#include "tuner/search/space.h"

namespace kiln::tuner {

class Descent : public Strategy {
 public:
  /// The space must outlive it.
  explicit Descent(const Space& space) : space_(space) {}

  void observe(const Choices& choices, const std::vector<Knob>& knobs, double time) override;
  std::optional<Choices> next() override;

 private:
  struct Point {
    Choices choices;
    Settings settings;
    std::vector<Knob> knobs;
    /// As in Beliefs.
    double cost = 0;
  };
  struct Step {
    Choices choices;
    Setting setting;
    double hope = 0;
  };
  enum class Turn : std::uint8_t { alone, with_kin };

  [[nodiscard]] const Point& nearest_to(const Point& point) const;
  const std::vector<Knob>& knobs_of(Point& point) const;
  [[nodiscard]] std::optional<Step> best_step() const;
  void improve(std::optional<Step>& best, const Point& from, const Knob& knob, std::int64_t value,
               double handicap) const;
  void turn(Choices& choices, const Point& from, const Knob& knob, std::int64_t value,
            Turn how) const;
  Choices leap();
  std::size_t below(std::size_t limit) { return random_.next() % limit; }

  const Space& space_;
  Beliefs beliefs_;
  /// The first is the default.
  std::deque<Point> points_;
  Point* best_ = nullptr;
  /// Each point that was ever the best.
  std::vector<const Point*> trail_;
  /// For each setting: the best point that has it, and the best that could take it in one step.
  std::map<Setting, Point*> champions_;
  std::map<Setting, std::pair<const Point*, const Knob*>> gateways_;
  /// All that were proposed or observed.
  std::set<Choices> known_;
  Random random_;
};

}  // namespace kiln::tuner
