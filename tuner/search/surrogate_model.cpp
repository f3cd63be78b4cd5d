#include "tuner/search/surrogate_model.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>

namespace kiln::tuner {
namespace {

/// The prior: what a knob may gain before anything is known of it.
constexpr double kUnknownGain = 0.08;
/// About the noise of a short timing.
constexpr double kNoise = 0.02;

std::vector<Setting> without(const Settings& all, const Settings& some) {
  std::vector<Setting> rest;
  std::ranges::set_difference(all, some, std::back_inserter(rest));
  return rest;
}

}  // namespace

void SurrogateModel::learn(const Settings& from, const Settings& to, double change) {
  const std::vector<Setting> added = without(to, from);
  const std::vector<Setting> removed = without(from, to);
  // Beyond a factor of two, how bad a candidate is says nothing more about its settings.
  double residual = std::min(change, std::numbers::ln2);
  for (const Setting& setting : added) residual -= cost(setting);
  for (const Setting& setting : removed) residual += cost(setting);

  // Of several changes usually one is the cause, so each gets only a small share of the residual.
  const auto share = [&](std::size_t count) {
    return residual / static_cast<double>(count * count);
  };
  for (const Setting& setting : added) {
    Estimate& estimate = estimates_[setting];
    estimate.cost += share(added.size()) / (estimate.measured ? 2 : 1);
    if (added.size() > 1) continue;
    estimate.measured = true;
    estimate.proposals = std::max(estimate.proposals, 1);
  }
  if (!added.empty()) return;
  for (const Setting& setting : removed) estimates_[setting].cost -= share(removed.size()) / 2;
}

double SurrogateModel::acquisition_score(const std::string& knob_class, const Knob& knob,
                                         bool is_set, std::int64_t value) const {
  const Estimate estimate = of({knob_class, value});
  const double present = is_set ? cost({knob_class, knob.chosen}) : 0;
  const bool resets = is_set && value == knob.options.front();
  if (estimate.measured || resets) {
    // Settings that gained in other candidates come first, which combines gains that were found
    // apart.
    const double change = (resets ? 0 : estimate.cost) - present;
    return (change < 0 ? 3 * change : change) + (kNoise * (estimate.proposals - 2));
  }
  if (estimate.proposals > 0) return kNoise * estimate.proposals;

  double rank =
      static_cast<double>(std::ranges::find(knob.options, value) - knob.options.begin()) - 1;
  const auto [low, high] = std::minmax(value, knob.chosen);
  bool neighbour = true;
  double worst_between = 0;
  for (const std::int64_t other : knob.options) {
    if (other <= low || other >= high) continue;
    neighbour = false;
    if (of({knob_class, other}).measured) {
      worst_between = std::max(worst_between, cost({knob_class, other}) - present);
    }
  }
  // The planner ranks values by its cost model. Once measurement has moved a knob, its neighbouring
  // values are as promising as the planner's next, and values beyond one that lost are less so.
  if (neighbour) rank = std::min(rank, is_set ? 0.0 : 1.0);
  return (kNoise * std::log2(1 + std::max(rank, 0.0))) + (std::min(worst_between, 0.15) / 5) +
         (estimate.cost / 2) - sensitivity(knob_class);
}

SurrogateModel::Estimate SurrogateModel::of(const Setting& setting) const {
  const auto found = estimates_.find(setting);
  return found != estimates_.end() ? found->second : Estimate();
}

// The root mean square of the knob's measured effects. One whose values have all tied is unlikely
// to matter.
double SurrogateModel::sensitivity(const std::string& knob_class) const {
  double squares = kUnknownGain * kUnknownGain;
  double weight = 1;
  for (auto entry = estimates_.lower_bound({knob_class, INT64_MIN});
       entry != estimates_.end() && entry->first.first == knob_class; ++entry) {
    if (!entry->second.measured) continue;
    squares += std::pow(std::min(std::abs(entry->second.cost), kUnknownGain), 2);
    ++weight;
  }
  return std::sqrt(squares / weight);
}

}  // namespace kiln::tuner
