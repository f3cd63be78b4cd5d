#include "tuner/search/local_search.h"

#include <algorithm>
#include <cmath>

#include "tuner/measure/interleave.h"

namespace kiln::tuner {
namespace {

/// No move starts from a point whose cost is this far above the best.
constexpr double kMostCostGap = 0.3;

/// Added to the acquisition score of a knob that cannot matter. It undoes the hope in an unknown
/// one.
constexpr double kUnimportance = 0.08;

/// The share of moves that are random jumps, given the acquisition score of the best single step.
std::size_t jump_percentage(double score) {
  return score < -0.05 ? 0 : score < -0.025 ? 15 : score < 0.05 ? 55 : 90;
}

bool offers(const Knob& knob, std::int64_t value) {
  return std::ranges::find(knob.options, value) != knob.options.end();
}

}  // namespace

void LocalSearch::observe(const Choices& choices, const std::vector<Knob>& knobs, double time) {
  Point point{choices, {}, knobs, time > 0 ? std::log(time) : HUGE_VAL};
  for (const auto& [knob, value] : choices)
    point.settings.emplace(space_.equivalence_class(knob), value);
  visited_.insert(choices);
  if (best_ != nullptr) {
    const Point& parent = nearest_to(point);
    model_.learn(parent.settings, point.settings, point.cost - parent.cost);
    share_effect(parent, point);
  }
  if (time <= 0) return;

  Point& added = points_.emplace_back(std::move(point));
  if (best_ == nullptr || added.cost < best_->cost + std::log(kFasterRatio)) {
    best_ = &added;
    incumbents_.push_back(best_);
  }
  for (const Setting& setting : added.settings) {
    Point*& best_with = best_with_[setting];
    if (best_with == nullptr || added.cost < best_with->cost) best_with = &added;
  }
  for (const Knob& knob : added.knobs) {
    const std::string knob_class = space_.equivalence_class(knob.name);
    for (const std::int64_t value : knob.options) {
      auto& offering = best_offering_[{knob_class, value}];
      if (offering.first == nullptr || added.cost < offering.first->cost)
        offering = {&added, &knob};
    }
  }
}

// Only a trial that changed one setting shows what that does.
void LocalSearch::share_effect(const Point& from, const Point& to) {
  const auto is_new = [&](const Setting& setting) { return !from.settings.contains(setting); };
  if (!guidance_.effects || std::ranges::count_if(to.settings, is_new) != 1) return;
  const auto& [knob_class, value] = *std::ranges::find_if(to.settings, is_new);
  for (const Knob& knob : to.knobs) {
    if (space_.equivalence_class(knob.name) != knob_class || knob.chosen != value) continue;
    return guidance_.effects->learn(guidance_.kind(knob.name), knob, value, to.cost - from.cost);
  }
}

// Guesses the point that this one was derived from. Moves start from incumbents, or from the best
// point with some setting.
const LocalSearch::Point& LocalSearch::nearest_to(const Point& point) const {
  const auto distance = [&](const Point* other) {
    const auto shared = std::ranges::count_if(
        point.settings, [&](const Setting& setting) { return other->settings.contains(setting); });
    // A new setting counts for more than one that was dropped along with its knob.
    return std::pair(2 * std::ssize(point.settings) + std::ssize(other->settings) - (3 * shared),
                     other->cost);
  };
  std::vector<const Point*> starts = incumbents_;
  for (const Setting& setting : point.settings) {
    const auto best_with = best_with_.find(setting);
    if (best_with != best_with_.end()) starts.push_back(best_with->second);
  }
  return **std::ranges::min_element(starts, {}, distance);
}

const std::vector<Knob>& LocalSearch::knobs_of(Point& point) const {
  if (point.knobs.empty()) point.knobs = space_.plan(point.choices).knobs;
  return point.knobs;
}

std::optional<Choices> LocalSearch::next() {
  if (points_.front().knobs.empty()) return std::nullopt;
  knobs_of(*best_);
  std::optional<Step> step = best_step();
  if (step && random_below(100) < jump_percentage(step->score)) step.reset();
  if (step) model_.note_proposal(step->setting);
  Choices choices = step ? std::move(step->choices) : random_jump();
  if (!visited_.insert(choices).second) return std::nullopt;
  return choices;
}

std::optional<LocalSearch::Step> LocalSearch::best_step() const {
  std::optional<Step> best;
  std::set<std::string> classes;
  Settings offered;
  for (const Knob& knob : best_->knobs) {
    const std::string& knob_class = *classes.insert(space_.equivalence_class(knob.name)).first;
    for (const std::int64_t value : knob.options) {
      offered.emplace(knob_class, value);
      consider_step(best, *best_, knob, value, 0);
    }
  }
  // Another loop structure often loses with the planner's block sizes, and wins once they are
  // tuned. So knobs that the best point lacks are tried from the points that have them.
  for (const auto& [setting, offering] : best_offering_) {
    const double gap = offering.first->cost - best_->cost;
    if (gap > kMostCostGap || offered.contains(setting) || !model_.is_untried(setting)) continue;
    consider_step(best, *offering.first, *offering.second, setting.second,
                  (gap / 4) + (classes.contains(setting.first) ? 0.05 : 0.015));
  }
  return best;
}

void LocalSearch::consider_step(std::optional<Step>& best, const Point& from, const Knob& knob,
                                std::int64_t value, double penalty) const {
  if (value == knob.chosen) return;
  const std::string knob_class = space_.equivalence_class(knob.name);
  double score =
      model_.acquisition_score(knob_class, knob, from.choices.contains(knob.name), value) + penalty;
  if (model_.is_untried({knob_class, value})) {
    score += kUnimportance * (1 - guidance_.importance(knob.name));
    if (guidance_.effects)
      score += guidance_.effects->expected_change(guidance_.kind(knob.name), knob, value);
  }
  if (best && best->score <= score) return;
  Choices choices = from.choices;
  set_knob(choices, from, knob, value, Scope::whole_class);
  if (!visited_.contains(choices)) best = {std::move(choices), {knob_class, value}, score};
}

void LocalSearch::set_knob(Choices& choices, const Point& from, const Knob& knob,
                           std::int64_t value, Scope scope) const {
  const std::string knob_class = space_.equivalence_class(knob.name);
  for (const Knob& other : from.knobs) {
    const bool follows =
        scope == Scope::whole_class && space_.equivalence_class(other.name) == knob_class;
    if ((&other != &knob && !follows) || !offers(other, value)) continue;
    // Left to the planner, a knob goes on following the ones that it is derived from.
    if (value == other.options.front()) {
      choices.erase(other.name);
    } else {
      choices[other.name] = value;
    }
  }
}

// With a chance in proportion to its importance.
const Knob& LocalSearch::random_knob(const std::vector<Knob>& knobs) {
  for (;;) {
    const Knob& knob = knobs[random_below(knobs.size())];
    const double importance = guidance_.importance(knob.name);
    if (importance >= 1 || random_.fraction() <= importance) return knob;
  }
}

Choices LocalSearch::random_jump() {
  // Half start from the best point, and a third from the best that has some random setting. The
  // rest restart from the default, and may change every knob.
  const std::size_t kind = random_below(6);
  Point* from = kind == 0 ? &points_.front() : best_;
  if ((kind == 1 || kind == 2) && !best_with_.empty()) {
    Point* best_with =
        std::next(best_with_.begin(), static_cast<int>(random_below(best_with_.size())))->second;
    if (best_with->cost < best_->cost + kMostCostGap) from = best_with;
  }
  if (knobs_of(*from).empty()) from = &points_.front();
  const std::vector<Knob>& knobs = from->knobs;

  Choices choices = from->choices;
  for (std::size_t changes = kind == 0 ? 1 + random_below(knobs.size() + 1) : 2 + random_below(2);
       changes > 0; --changes) {
    const Knob& knob = random_knob(knobs);
    const std::string knob_class = space_.equivalence_class(knob.name);
    const auto draw = [&] {
      const std::int64_t value = knob.options[random_below(knob.options.size() - 1)];
      return value == knob.chosen ? knob.options.back() : value;
    };
    // A tournament of two draws, which avoids values that have lost.
    const auto cost = [&](std::int64_t value) { return model_.cost({knob_class, value}); };
    const std::int64_t value = std::ranges::min({draw(), draw()}, {}, cost);
    set_knob(choices, *from, knob, value,
             random_below(3) == 0 ? Scope::one_knob : Scope::whole_class);
  }
  return choices;
}

}  // namespace kiln::tuner
