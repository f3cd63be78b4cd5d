// The search and the timing rules, on a made-up space and a made-up clock.
#include "tuner/search.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>

#include "support/fail.h"
#include "tests/common/thrown.h"

namespace kiln::tuner {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Three knobs from 1 to 8, each 4 by default. They are the tiles of a stage's axes.
schedules::Plan three_tiles(const schedules::Choices& choices) {
  schedules::Plan plan;
  Schedule schedule;
  for (const char* axis : {"a", "b", "c"}) {
    const std::int64_t value = choices.contains(axis) ? choices.at(axis) : 4;
    plan.knobs.push_back({axis, {4, 5, 3, 6, 2, 7, 1, 8}, value});
    schedule["Y"].tile(axis, value);
  }
  plan.numbered = plan.named = schedules::directives_of(schedule);
  return plan;
}

/// Its "object code" is the three tiles, such as "444".
struct FakeLab : Lab {
  std::string compile(const std::string& schedule, Seconds /*limit*/) override {
    clock += Seconds(0.1);
    const schedules::Directives directives = schedules::parse_directives(schedule, "");
    std::string object;
    for (const auto& tile : directives.stages[0].tiles) object += std::to_string(tile.number[0]);
    EXPECT_EQ(++compiles[object], 1) << object;
    return generate(object);
  }

  void adopt(std::string_view object) override { verify(object, kNoLimit); }

  std::vector<double> race(const std::vector<std::string_view>& objects, const RaceOptions& options,
                           Seconds limit) override {
    const auto turn = [&](std::size_t who, Seconds duration) {
      const std::string object(objects[who]);
      if (object == crashes) fail(ErrorCode::internal, "it crashed");
      if (object == hangs) {
        clock += limit;
        throw Timeout(limit);
      }
      ++turns[object];
      const double seconds = cost(object);
      clock += std::max(duration, Seconds(seconds));
      return seconds;
    };
    return tuner::race(objects.size(), turn, options, [&] { return clock; });
  }

  bool verify(std::string_view object, Seconds /*limit*/) override {
    if (object == wrong) fail(ErrorCode::internal, "it gave a wrong answer");
    return object != doubtful;
  }

  Seconds now() override { return clock; }

  SearchResult search_for(double budget, SearchOptions options = {},
                          const Space& space = three_tiles) {
    options.deadline = Seconds(budget);
    return search(space, *this, options);
  }

  /// A bowl whose bottom is "726".
  std::function<double(const std::string&)> cost = [](const std::string& tiles) {
    return 1e-3 *
           (10 + std::abs(tiles[0] - '7') + std::abs(tiles[1] - '2') + std::abs(tiles[2] - '6'));
  };
  std::function<std::string(const std::string&)> generate = std::identity();
  std::string crashes, hangs, wrong, doubtful;
  std::map<std::string, int> compiles, turns;
  Seconds clock = {};
};

TEST(Search, DescendsToTheBestWithinItsBudget) {
  FakeLab lab;
  const SearchResult result = lab.search_for(6);
  EXPECT_EQ(result.object, "726");
  EXPECT_EQ(result.choices, (schedules::Choices{{"a", 7}, {"b", 2}, {"c", 6}}));
  EXPECT_DOUBLE_EQ(result.default_seconds, 17e-3);
  EXPECT_DOUBLE_EQ(result.best_seconds, 10e-3);
  EXPECT_EQ(result.trials, lab.compiles.size());
  EXPECT_TRUE(result.faults.empty());
  EXPECT_NEAR(lab.clock.count(), 6, 0.6);
}

TEST(Search, KeepsTheBudgetWhenCallsAreLong) {
  FakeLab lab;
  lab.cost = [bowl = lab.cost](const std::string& tiles) { return 20 * bowl(tiles); };
  EXPECT_NE(lab.search_for(10).object, "444");
  EXPECT_LE(lab.clock.count(), 11);
}

TEST(Search, LeapsWhereNoSingleStepHelps) {
  FakeLab lab;
  lab.cost = [](const std::string& tiles) { return tiles.starts_with("53") ? 1e-3 : 2e-3; };
  EXPECT_THAT(lab.search_for(60).object, ::testing::StartsWith("53"));
}

TEST(Search, EndsEarlyWhenTheSpaceIsExhausted) {
  FakeLab lab;
  const Space one_knob = [](const schedules::Choices& choices) {
    schedules::Plan plan = three_tiles(choices);
    plan.knobs.resize(1);
    if (plan.knobs[0].chosen == 2) fail(ErrorCode::schedule, "these do not go together");
    return plan;
  };
  const SearchResult result = lab.search_for(1000, {}, one_knob);
  EXPECT_EQ(result.object, "744");
  EXPECT_EQ(result.trials, 7);
  EXPECT_TRUE(result.faults.empty());
  EXPECT_LT(lab.clock.count(), 10);
}

TEST(Search, TimesEqualCodeOnceAndHopelessCodeBriefly) {
  FakeLab lab;
  lab.generate = [](const std::string& tiles) { return tiles[0] == '4' ? "444" : "slow"; };
  lab.cost = [](const std::string& object) { return object == "slow" ? 0.5 : 1e-3; };
  EXPECT_EQ(lab.search_for(3).trials, 2);
  EXPECT_EQ(lab.turns["slow"], 1);
}

TEST(Search, NoBadCandidateWinsAndTheSearchGoesOn) {
  FakeLab lab;
  lab.crashes = "544";
  lab.hangs = "454";
  lab.wrong = "445";
  lab.doubtful = "344";
  lab.cost = [](const std::string& tiles) {
    return tiles == "445" || tiles == "344" ? 1e-4 : tiles == "434" ? 5e-4 : 1e-3;
  };
  const SearchResult result = lab.search_for(30);
  EXPECT_EQ(result.object, "434");
  ASSERT_EQ(result.faults.size(), 3);
  EXPECT_EQ(result.faults[0].message, "it crashed");
  EXPECT_THAT(to_string(result.faults[0].schedule), HasSubstr("tile(a, 5)"));
  EXPECT_THAT(result.faults[1].message, HasSubstr("it did not finish in"));
  EXPECT_EQ(result.faults[2].message, "it gave a wrong answer");
}

TEST(Search, AHangDoesNotBreakAShortBudget) {
  FakeLab lab;
  lab.hangs = "544";
  const SearchResult result = lab.search_for(3);
  EXPECT_TRUE(result.faults.empty());
  EXPECT_LE(lab.clock.count(), 3.3);
}

TEST(Search, AWrongDefaultIsAnError) {
  FakeLab lab;
  lab.wrong = "444";
  EXPECT_THAT(testing::thrown(ErrorCode::internal, [&] { lab.search_for(1); }),
              HasSubstr("the default schedule failed: it gave a wrong answer. This is Kiln's"));
}

TEST(Search, TheDefaultStaysUnlessItLosesTheFinal) {
  FakeLab lab;
  lab.cost = [&](const std::string& tiles) {
    if (tiles == "444") return 1e-3;
    return tiles == "544" && lab.clock < Seconds(1) ? 5e-4 : 1.2e-3;
  };
  const SearchResult result = lab.search_for(3);
  EXPECT_EQ(result.object, "444");
  EXPECT_EQ(result.best_seconds, result.default_seconds);
}

TEST(Search, GoesOnFromAnEarlierWinnerAndStopsWhenTold) {
  FakeLab lab;
  std::vector<int> reports;
  const schedules::Choices earlier = {{"a", 7}, {"b", 2}, {"c", 5}};
  const SearchResult result = lab.search_for(100, {.seed_choices = earlier,
                                                   .seed = three_tiles(earlier),
                                                   .rival = three_tiles({{"a", 1}, {"b", 8}}),
                                                   .progress = [&](const TuneProgress& progress) {
                                                     reports.push_back(progress.trials);
                                                     return progress.trials < 2;
                                                   }});
  EXPECT_THAT(reports, ElementsAre(1, 2));
  EXPECT_EQ(result.object, "725");
  EXPECT_DOUBLE_EQ(result.rival_seconds.value_or(0), 24e-3);
  EXPECT_LT(lab.clock.count(), 2);
}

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

}  // namespace
}  // namespace kiln::tuner
