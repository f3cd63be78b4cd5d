// The timing rules, on a made-up clock.
#include "tuner/measure/measure.h"

#include <gtest/gtest.h>

#include <cmath>

namespace kiln::tuner {
namespace {

TEST(Measure, BatchesShortCallsAndIgnoresADisturbance) {
  Seconds clock = {};
  int calls = 0;
  const auto call = [&] { clock += Seconds(++calls == 5000 ? 1e-4 : 1e-8); };
  const Timing timing = measure(call, Seconds(1e-3), [&] { return clock += Seconds(2e-8); });
  EXPECT_NEAR(timing.median_seconds, 1e-8, 1e-10);
  EXPECT_EQ(timing.calls, calls);
}

TEST(Measure, ARaceCancelsTheMachinesDrift) {
  Seconds clock = {};
  const auto turn = [&](std::size_t who, Seconds duration) {
    clock += duration;
    return (who == 0 ? 1 : 0.9) * std::exp(20 * clock.count());
  };
  const std::vector<double> seconds = race(2, turn, {.rounds = 10}, [&] { return clock; });
  EXPECT_NEAR(seconds[1] / seconds[0], 0.9, 0.005);
}

TEST(Measure, AnUnsteadyDefaultDoesNotUpsetTheOrderOfTheOthers) {
  const std::vector<std::vector<double>> times = {{1.0, 1.0, 1.2, 1.4, 1.4},
                                                  {0.50, 0.50, 0.50, 0.50, 0.50},
                                                  {0.48, 0.48, 0.70, 0.48, 0.48},
                                                  {0.60, 0.60, 0.60, 0.60, 0.60}};
  std::vector<std::size_t> rounds(times.size());
  const auto turn = [&](std::size_t who, Seconds) { return times[who][rounds[who]++]; };
  const std::vector<double> seconds = race(times.size(), turn, {.rounds = 5});
  EXPECT_NEAR(seconds[2] / seconds[1], 0.96, 1e-6);
}

TEST(Measure, ABoutEndsOnceItIsDecided) {
  const auto rounds_for = [](const std::vector<double>& ratios) {
    Seconds clock = {};
    std::size_t rounds = 0;
    const auto turn = [&](std::size_t who, Seconds /*duration*/) {
      clock += Seconds(0.01);
      return who == 0 ? 1 : ratios[rounds++ % ratios.size()];
    };
    race(2, turn, {.rounds = 9, .until_decided = true}, [&] { return clock; });
    return rounds;
  };
  EXPECT_EQ(rounds_for({2, 2.1}), 2);
  EXPECT_EQ(rounds_for({1}), 2);
  EXPECT_EQ(rounds_for({0.5}), 3);
  EXPECT_EQ(rounds_for({1.9, 0.97, 0.97}), 3) << "a disturbed turn is not fatal";
  EXPECT_EQ(rounds_for({1.9, 1.3, 0.97, 1.5, 0.97}), 5) << "nor are several";
  EXPECT_EQ(rounds_for({0.97, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2}), 9)
      << "one lucky turn is no win";
}

TEST(Measure, AContestantDoesNotWinBecauseTheFirstWasMostlyDisturbed) {
  int round = 0;
  const auto turn = [&](std::size_t who, Seconds) { return who == 1 ? 1.1 : round++ == 3 ? 1 : 2; };
  const std::vector<double> seconds = race(2, turn, {.rounds = 5});
  EXPECT_EQ(seconds[1], seconds[0]);
}

}  // namespace
}  // namespace kiln::tuner
