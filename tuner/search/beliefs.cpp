#include "tuner/search/beliefs.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>

namespace kiln::tuner {
namespace {

/// What a knob that nothing is known of may gain.
constexpr double kUnknownGain = 0.08;
/// About the noise of a short timing.
constexpr double kNoise = 0.02;

std::vector<Setting> without(const Settings& all, const Settings& some) {
  std::vector<Setting> rest;
  std::ranges::set_difference(all, some, std::back_inserter(rest));
  return rest;
}

}  // namespace

void Beliefs::learn(const Settings& from, const Settings& to, double change) {
  const std::vector<Setting> added = without(to, from);
  const std::vector<Setting> removed = without(from, to);
  // Beyond a factor of two, how bad a candidate is says nothing more about its settings.
  double surprise = std::min(change, std::numbers::ln2);
  for (const Setting& setting : added) surprise -= cost(setting);
  for (const Setting& setting : removed) surprise += cost(setting);

  // Among several changes, one is usually to blame, so none is blamed much.
  const auto share = [&](std::size_t count) {
    return surprise / static_cast<double>(count * count);
  };
  for (const Setting& setting : added) {
    Belief& belief = beliefs_[setting];
    belief.cost += share(added.size()) / (belief.measured ? 2 : 1);
    if (added.size() > 1) continue;
    belief.measured = true;
    belief.proposals = std::max(belief.proposals, 1);
  }
  if (!added.empty()) return;
  for (const Setting& setting : removed) beliefs_[setting].cost -= share(removed.size()) / 2;
}

double Beliefs::hope(const std::string& kin, const Knob& knob, bool moved,
                     std::int64_t value) const {
  const Belief belief = of({kin, value});
  const double present = moved ? cost({kin, knob.chosen}) : 0;
  const bool release = moved && value == knob.options.front();
  if (belief.measured || release) {
    // What gained elsewhere comes first: that is how gains that were found apart are joined.
    const double change = (release ? 0 : belief.cost) - present;
    return (change < 0 ? 3 * change : change) + (kNoise * (belief.proposals - 2));
  }
  if (belief.proposals > 0) return kNoise * belief.proposals;

  double place =
      static_cast<double>(std::ranges::find(knob.options, value) - knob.options.begin()) - 1;
  const auto [low, high] = std::minmax(value, knob.chosen);
  bool neighbour = true;
  double worst_between = 0;
  for (const std::int64_t other : knob.options) {
    if (other <= low || other >= high) continue;
    neighbour = false;
    if (of({kin, other}).measured) {
      worst_between = std::max(worst_between, cost({kin, other}) - present);
    }
  }
  // The planner's ranking is a model's. Once timing has moved a knob, the values on either side are
  // as good a bet, and those beyond one that lost are a worse one.
  if (neighbour) place = std::min(place, moved ? 0.0 : 1.0);
  return (kNoise * std::log2(1 + std::max(place, 0.0))) + (std::min(worst_between, 0.15) / 5) +
         (belief.cost / 2) - sensitivity(kin);
}

Beliefs::Belief Beliefs::of(const Setting& setting) const {
  const auto found = beliefs_.find(setting);
  return found != beliefs_.end() ? found->second : Belief();
}

// A knob whose values have all tied is unlikely to matter.
double Beliefs::sensitivity(const std::string& kin) const {
  double squares = kUnknownGain * kUnknownGain;
  double weight = 1;
  for (auto entry = beliefs_.lower_bound({kin, INT64_MIN});
       entry != beliefs_.end() && entry->first.first == kin; ++entry) {
    if (!entry->second.measured) continue;
    squares += std::pow(std::min(std::abs(entry->second.cost), kUnknownGain), 2);
    ++weight;
  }
  return std::sqrt(squares / weight);
}

}  // namespace kiln::tuner
