// The timing rules, on a made-up clock.
#include "tuner/measure/interleave.h"

#include <gtest/gtest.h>

#include <cmath>

namespace kiln::tuner {
namespace {

TEST(Timing, BatchesShortCallsAndIgnoresADisturbance) {
  Seconds clock = {};
  int calls = 0;
  const auto call = [&] { clock += Seconds(++calls == 5000 ? 1e-4 : 1e-8); };
  const Timing timing = time_calls(call, Seconds(1e-3), [&] { return clock += Seconds(2e-8); });
  EXPECT_NEAR(timing.median_seconds, 1e-8, 1e-10);
  EXPECT_EQ(timing.calls, calls);
}

TEST(Timing, InterleavingCancelsTheMachinesDrift) {
  Seconds clock = {};
  const auto sample = [&](std::size_t kernel, Seconds duration) {
    clock += duration;
    return (kernel == 0 ? 1 : 0.9) * std::exp(20 * clock.count());
  };
  const std::vector<double> seconds =
      time_interleaved(2, sample, {.rounds = 10}, [&] { return clock; });
  EXPECT_NEAR(seconds[1] / seconds[0], 0.9, 0.005);
}

TEST(Timing, AnUnsteadyDefaultDoesNotUpsetTheOrderOfTheOthers) {
  const std::vector<std::vector<double>> times = {{1.0, 1.0, 1.2, 1.4, 1.4},
                                                  {0.50, 0.50, 0.50, 0.50, 0.50},
                                                  {0.48, 0.48, 0.70, 0.48, 0.48},
                                                  {0.60, 0.60, 0.60, 0.60, 0.60}};
  std::vector<std::size_t> rounds(times.size());
  const auto sample = [&](std::size_t kernel, Seconds) { return times[kernel][rounds[kernel]++]; };
  const std::vector<double> seconds = time_interleaved(times.size(), sample, {.rounds = 5});
  EXPECT_NEAR(seconds[2] / seconds[1], 0.96, 1e-6);
}

TEST(Timing, AComparisonEndsOnceItIsDecided) {
  const auto rounds_for = [](const std::vector<double>& ratios) {
    Seconds clock = {};
    std::size_t rounds = 0;
    const auto sample = [&](std::size_t kernel, Seconds /*duration*/) {
      clock += Seconds(0.01);
      return kernel == 0 ? 1 : ratios[rounds++ % ratios.size()];
    };
    time_interleaved(2, sample, {.rounds = 9, .until_decided = true}, [&] { return clock; });
    return rounds;
  };
  EXPECT_EQ(rounds_for({2, 2.1}), 2);
  EXPECT_EQ(rounds_for({1}), 2);
  EXPECT_EQ(rounds_for({0.5}), 3);
  EXPECT_EQ(rounds_for({1.9, 0.97, 0.97}), 3) << "a disturbed sample is not fatal";
  EXPECT_EQ(rounds_for({1.9, 1.3, 0.97, 1.5, 0.97}), 5) << "nor are several";
  EXPECT_EQ(rounds_for({0.97, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2}), 9)
      << "one lucky sample is no win";
}

TEST(Timing, ACandidateDoesNotWinBecauseTheFirstWasMostlyDisturbed) {
  int round = 0;
  const auto sample = [&](std::size_t kernel, Seconds) {
    return kernel == 1 ? 1.1 : round++ == 3 ? 1 : 2;
  };
  const std::vector<double> seconds = time_interleaved(2, sample, {.rounds = 5});
  EXPECT_EQ(seconds[1], seconds[0]);
}

}  // namespace
}  // namespace kiln::tuner
