#include "tuner/measure/lab.h"

#include <algorithm>

namespace kiln::tuner {
namespace {

/// A candidate is no longer timed once it takes this many times as long as the best.
constexpr double kHopeless = 3;

/// The most that a bout takes, if it stays undecided.
constexpr Seconds kLongestBout = std::chrono::milliseconds(80);
constexpr int kMostRounds = 6;

constexpr double kLargeGain = 0.95;

double race_once(Lab& lab, const Bout& bout) {
  const std::vector<double> seconds =
      lab.race({bout.leader, bout.challenger},
               {.duration = kLongestBout,
                .rounds = kMostRounds,
                .hopeless = Seconds(kHopeless * bout.leader_seconds),
                .until_decided = true},
               bout.limit);
  return seconds.at(1) / seconds.at(0);
}

double ratio_of(Lab& lab, const Bout& bout) {
  if (Seconds(bout.leader_seconds) > kLongCall) {
    return lab.race({bout.challenger}, {}, bout.limit).at(0) / bout.leader_seconds;
  }
  // Of many candidates some win by luck, and each later time is reckoned from the leader's. So a
  // gain must show in two races, and the lesser counts.
  const double first = race_once(lab, bout);
  if (first >= kBetter) return first;
  const double second = race_once(lab, bout);
  if (second < kBetter) return std::max(first, second);
  // A small gain in doubt is left to the final.
  return median({first, second, first < kLargeGain ? race_once(lab, bout) : 1});
}

}  // namespace

Verdict hold(Lab& lab, const Bout& bout) {
  try {
    const double ratio = ratio_of(lab, bout);
    if (ratio >= kBetter) return {Outcome::timed, ratio};
    // A gain that the budget has paid for is worth its check, whatever is left.
    const Seconds start = lab.now();
    const bool right = lab.verify(bout.challenger, {.patience = bout.limit.patience});
    return {right ? Outcome::leader : Outcome::unconfirmed, ratio,
            right ? "" : "its answer could not be confirmed", lab.now() - start};
  } catch (const Failure& failure) {
    return {failure.outcome(), 0, failure.what()};
  }
}

void Lab::judge(std::span<const Bout> bouts, const Announce& announce) {
  for (std::size_t place = 0; place < bouts.size(); ++place) {
    announce(place, hold(*this, bouts[place]));
  }
}

}  // namespace kiln::tuner
