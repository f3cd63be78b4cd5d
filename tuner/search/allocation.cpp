#include "tuner/search/allocation.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace kiln::tuner {
namespace {

/// The share of its time that the part nearest to the roofline is taken to have left to gain.
constexpr double kLeastHeadroom = 0.25;
/// A part that has gained has a default that the cost model got wrong, and is likely to gain more.
constexpr double kWeightOfGains = 2;
/// The seconds of effort that a part starts with, so that the first trials go to the largest.
constexpr double kFirstEffort = 0.2;

double efficiency(const Prospect& part) {
  return part.best_seconds > 0 ? part.roofline_cost / part.best_seconds : 0;
}

}  // namespace

std::vector<std::size_t> by_priority(std::span<const Prospect> parts) {
  // The machine's ceilings are not measured. The best that any part reaches stands for them.
  double ceiling = 0;
  for (const Prospect& part : parts) ceiling = std::max(ceiling, efficiency(part));

  std::vector<double> priorities;
  for (const Prospect& part : parts) {
    const double headroom =
        1 - ((1 - kLeastHeadroom) * (ceiling > 0 ? efficiency(part) / ceiling : 1));
    const double expected = (headroom * part.best_seconds) +
                            (kWeightOfGains * (part.default_seconds - part.best_seconds));
    // It has halved once every knob has been tried in vain.
    const double fading = 1 + (part.fruitless_trials / (part.knobs + 1.0));
    priorities.push_back(expected / fading / (part.effort + kFirstEffort));
  }
  std::vector<std::size_t> order(parts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t part) { return priorities[part]; });
  return order;
}

}  // namespace kiln::tuner
