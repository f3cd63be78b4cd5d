#include "tuner/search/descent.h"

#include <algorithm>
#include <cmath>

#include "tuner/measure/measure.h"

namespace kiln::tuner {
namespace {

/// A point that costs this much more than the best is no place to start from.
constexpr double kFarBehind = 0.3;

/// How many moves in a hundred are leaps, by the hope of the best step.
std::size_t leaps_in_a_hundred(double hope) {
  return hope < -0.05 ? 0 : hope < -0.025 ? 15 : hope < 0.05 ? 55 : 90;
}

bool offers(const Knob& knob, std::int64_t value) {
  return std::ranges::find(knob.options, value) != knob.options.end();
}

}  // namespace

void Descent::observe(const Choices& choices, const std::vector<Knob>& knobs, double time) {
  Point point{choices, {}, knobs, time > 0 ? std::log(time) : HUGE_VAL};
  for (const auto& [knob, value] : choices) point.settings.emplace(space_.kin(knob), value);
  known_.insert(choices);
  if (best_ != nullptr) {
    const Point& parent = nearest_to(point);
    beliefs_.learn(parent.settings, point.settings, point.cost - parent.cost);
  }
  if (time <= 0) return;

  Point& added = points_.emplace_back(std::move(point));
  if (best_ == nullptr || added.cost < best_->cost + std::log(kBetter)) {
    best_ = &added;
    trail_.push_back(best_);
  }
  for (const Setting& setting : added.settings) {
    Point*& champion = champions_[setting];
    if (champion == nullptr || added.cost < champion->cost) champion = &added;
  }
  for (const Knob& knob : added.knobs) {
    const std::string kin = space_.kin(knob.name);
    for (const std::int64_t value : knob.options) {
      auto& gateway = gateways_[{kin, value}];
      if (gateway.first == nullptr || added.cost < gateway.first->cost) gateway = {&added, &knob};
    }
  }
}

// The points that moves start from are on the trail, or are champions.
const Descent::Point& Descent::nearest_to(const Point& point) const {
  const auto apart = [&](const Point* other) {
    const auto shared = std::ranges::count_if(
        point.settings, [&](const Setting& setting) { return other->settings.contains(setting); });
    // A new setting counts for more than one that was dropped along with its knob.
    return std::pair(2 * std::ssize(point.settings) + std::ssize(other->settings) - (3 * shared),
                     other->cost);
  };
  std::vector<const Point*> starts = trail_;
  for (const Setting& setting : point.settings) {
    const auto champion = champions_.find(setting);
    if (champion != champions_.end()) starts.push_back(champion->second);
  }
  return **std::ranges::min_element(starts, {}, apart);
}

const std::vector<Knob>& Descent::knobs_of(Point& point) const {
  if (point.knobs.empty()) point.knobs = space_.plan(point.choices).knobs;
  return point.knobs;
}

std::optional<Choices> Descent::next() {
  if (points_.front().knobs.empty()) return std::nullopt;
  knobs_of(*best_);
  std::optional<Step> step = best_step();
  if (step && below(100) < leaps_in_a_hundred(step->hope)) step.reset();
  if (step) beliefs_.note_proposal(step->setting);
  Choices choices = step ? std::move(step->choices) : leap();
  if (!known_.insert(choices).second) return std::nullopt;
  return choices;
}

std::optional<Descent::Step> Descent::best_step() const {
  std::optional<Step> best;
  std::set<std::string> kins;
  Settings offered;
  for (const Knob& knob : best_->knobs) {
    const std::string& kin = *kins.insert(space_.kin(knob.name)).first;
    for (const std::int64_t value : knob.options) {
      offered.emplace(kin, value);
      improve(best, *best_, knob, value, 0);
    }
  }
  // Another structure often loses with the planner's sizes, and wins with its own. It shows in the
  // settings that it has and the best has not, so those are tried there.
  for (const auto& [setting, gateway] : gateways_) {
    const double behind = gateway.first->cost - best_->cost;
    if (behind > kFarBehind || offered.contains(setting) || !beliefs_.is_untried(setting)) continue;
    improve(best, *gateway.first, *gateway.second, setting.second,
            (behind / 4) + (kins.contains(setting.first) ? 0.05 : 0.015));
  }
  return best;
}

void Descent::improve(std::optional<Step>& best, const Point& from, const Knob& knob,
                      std::int64_t value, double handicap) const {
  if (value == knob.chosen) return;
  const std::string kin = space_.kin(knob.name);
  const double hope = beliefs_.hope(kin, knob, from.choices.contains(knob.name), value) + handicap;
  if (best && best->hope <= hope) return;
  Choices choices = from.choices;
  turn(choices, from, knob, value, Turn::with_kin);
  if (!known_.contains(choices)) best = {std::move(choices), {kin, value}, hope};
}

void Descent::turn(Choices& choices, const Point& from, const Knob& knob, std::int64_t value,
                   Turn how) const {
  const std::string kin = space_.kin(knob.name);
  for (const Knob& other : from.knobs) {
    const bool follows = how == Turn::with_kin && space_.kin(other.name) == kin;
    if ((&other != &knob && !follows) || !offers(other, value)) continue;
    // Left to the planner, a knob goes on following the ones that it is derived from.
    if (value == other.options.front()) {
      choices.erase(other.name);
    } else {
      choices[other.name] = value;
    }
  }
}

Choices Descent::leap() {
  // Half start from the best, a third from the best with some other setting, and the rest are wild.
  const std::size_t kind = below(6);
  Point* from = kind == 0 ? &points_.front() : best_;
  if ((kind == 1 || kind == 2) && !champions_.empty()) {
    Point* champion =
        std::next(champions_.begin(), static_cast<int>(below(champions_.size())))->second;
    if (champion->cost < best_->cost + kFarBehind) from = champion;
  }
  if (knobs_of(*from).empty()) from = &points_.front();
  const std::vector<Knob>& knobs = from->knobs;

  Choices choices = from->choices;
  for (std::size_t turns = kind == 0 ? 1 + below(knobs.size() + 1) : 2 + below(2); turns > 0;
       --turns) {
    const Knob& knob = knobs[below(knobs.size())];
    const std::string kin = space_.kin(knob.name);
    const auto draw = [&] {
      const std::int64_t value = knob.options[below(knob.options.size() - 1)];
      return value == knob.chosen ? knob.options.back() : value;
    };
    // The better of two draws leans away from what has lost.
    const auto cost = [&](std::int64_t value) { return beliefs_.cost({kin, value}); };
    const std::int64_t value = std::ranges::min({draw(), draw()}, {}, cost);
    turn(choices, *from, knob, value, below(3) == 0 ? Turn::alone : Turn::with_kin);
  }
  return choices;
}

}  // namespace kiln::tuner
