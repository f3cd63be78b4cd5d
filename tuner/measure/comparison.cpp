#include "tuner/measure/comparison.h"

#include <algorithm>

#include "tuner/measure/measurer.h"

namespace kiln::tuner {
namespace {

/// A candidate is no longer timed once it takes this many times as long as the best.
constexpr double kCutoffRatio = 3;

/// The most that one timing of the pair takes, if it stays undecided.
constexpr Seconds kLongestComparison = std::chrono::milliseconds(80);
constexpr int kMostRounds = 6;

constexpr double kLargeGain = 0.95;

double interleaved_ratio(Measurer& measurer, const Comparison& comparison) {
  const std::vector<double> seconds =
      measurer.time_interleaved(comparison.part, {comparison.incumbent, comparison.candidate},
                                {.duration = kLongestComparison,
                                 .rounds = kMostRounds,
                                 .cutoff = Seconds(kCutoffRatio * comparison.incumbent_seconds),
                                 .until_decided = true},
                                comparison.timeouts);
  return seconds.at(1) / seconds.at(0);
}

double ratio_of(Measurer& measurer, const Comparison& comparison) {
  if (Seconds(comparison.incumbent_seconds) > kLongCall) {
    return measurer
               .time_interleaved(comparison.part, {comparison.candidate}, {}, comparison.timeouts)
               .at(0) /
           comparison.incumbent_seconds;
  }
  // Of many candidates some win by luck, and each later time is derived from the incumbent's. So a
  // gain must show in two timings, and the smaller gain counts.
  const double first = interleaved_ratio(measurer, comparison);
  if (first >= kFasterRatio) return first;
  const double second = interleaved_ratio(measurer, comparison);
  if (second < kFasterRatio) return std::max(first, second);
  // A small gain that is in doubt is left to the final comparison.
  return median({first, second, first < kLargeGain ? interleaved_ratio(measurer, comparison) : 1});
}

}  // namespace

ComparisonResult compare(Measurer& measurer, const Comparison& comparison) {
  try {
    const double ratio = ratio_of(measurer, comparison);
    if (ratio >= kFasterRatio) return {Outcome::timed, ratio};
    // A gain that has been measured is worth verifying, however little of the budget is left.
    const Seconds start = measurer.now();
    const bool right =
        measurer.verify(comparison.part, comparison.candidate, {.hang = comparison.timeouts.hang});
    return {right ? Outcome::incumbent : Outcome::unconfirmed, ratio,
            right ? "" : "its answer could not be confirmed", measurer.now() - start};
  } catch (const Failure& failure) {
    return {failure.outcome(), 0, failure.what()};
  }
}

}  // namespace kiln::tuner
