// The tuner's strategy: a greedy local search, guided by the surrogate model, with random jumps
// when no single change looks promising.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <set>

#include "support/random.h"
#include "tuner/search/guidance.h"
#include "tuner/search/strategy.h"
#include "tuner/search/surrogate_model.h"

namespace kiln::tuner {

class LocalSearch : public SearchStrategy {
 public:
  /// The space must outlive it.
  explicit LocalSearch(const SearchSpace& space, Guidance guidance = {})
      : space_(space), guidance_(std::move(guidance)) {}

  void observe(const Choices& choices, const std::vector<Knob>& knobs, double time) override;
  std::optional<Choices> next() override;

 private:
  struct Point {
    Choices choices;
    Settings settings;
    std::vector<Knob> knobs;
    /// As in SurrogateModel.
    double cost = 0;
  };
  struct Step {
    Choices choices;
    Setting setting;
    double score = 0;
  };
  enum class Scope : std::uint8_t { one_knob, whole_class };

  [[nodiscard]] const Point& nearest_to(const Point& point) const;
  const std::vector<Knob>& knobs_of(Point& point) const;
  [[nodiscard]] std::optional<Step> best_step() const;
  void consider_step(std::optional<Step>& best, const Point& from, const Knob& knob,
                     std::int64_t value, double penalty) const;
  void set_knob(Choices& choices, const Point& from, const Knob& knob, std::int64_t value,
                Scope scope) const;
  void share_effect(const Point& from, const Point& to);
  Choices random_jump();
  const Knob& random_knob(const std::vector<Knob>& knobs);
  std::size_t random_below(std::size_t limit) { return random_.next() % limit; }

  const SearchSpace& space_;
  Guidance guidance_;
  SurrogateModel model_;
  /// The first is the default.
  std::deque<Point> points_;
  Point* best_ = nullptr;
  /// Each point that was ever the best.
  std::vector<const Point*> incumbents_;
  /// For each setting: the best point that has it, and the best point with a knob that offers it.
  std::map<Setting, Point*> best_with_;
  std::map<Setting, std::pair<const Point*, const Knob*>> best_offering_;
  /// All that were proposed or observed.
  std::set<Choices> visited_;
  Random random_;
};

}  // namespace kiln::tuner
