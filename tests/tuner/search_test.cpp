// The search and the timing rules, on a made-up space and a made-up clock.
#include "tuner/search/search.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <set>

#include "support/fail.h"
#include "tests/common/thrown.h"
#include "tests/tuner/fake_measurer.h"
#include "tuner/search/local_search.h"

namespace kiln::tuner {
namespace {

using ::testing::HasSubstr;

/// Those of SearchPart and SearchOptions that the tests set.
struct Options {
  std::optional<Plan> previous_winner = {};
  std::vector<Choices> hints = {};
  std::optional<Plan> baseline = {};
  std::function<bool(const TuneProgress&)> progress = {};
  std::function<void(const PartResult&)> improved = {};
  Interrupted interrupted = {};
};

struct OnePart : FakeMeasurer {
  PartResult search_for(double budget, const Options& options = {}) {
    LocalSearch strategy(space);
    const SearchPart part{.space = &space,
                          .strategy = &strategy,
                          .history = stored,
                          .previous_winner = options.previous_winner,
                          .hints = options.hints,
                          .baseline = options.baseline,
                          .record = [&](const cache::Trial& trial) { stored.push_back(trial); },
                          .improved = options.improved};
    const SearchResult result =
        search({&part, 1}, *this, {{}, Seconds(budget), options.progress, options.interrupted});
    stopped = result.stopped;
    return result.parts.front();
  }

  std::vector<cache::Trial> stored;
  bool stopped = false;
};

Options stop_after(int trials, Options options = {}) {
  options.progress = [=](const TuneProgress& progress) { return progress.trials < trials; };
  return options;
}

TEST(Search, ReachesTheBestWithinItsBudget) {
  OnePart measurer;
  const PartResult result = measurer.search_for(6);
  EXPECT_EQ(result.object, "726");
  EXPECT_EQ(result.choices, (planner::Choices{{"a", 7}, {"b", 2}, {"c", 6}}));
  EXPECT_DOUBLE_EQ(result.default_seconds, 17e-3);
  EXPECT_DOUBLE_EQ(result.best_seconds, 10e-3);
  EXPECT_EQ(result.trials, measurer.stored.size());
  EXPECT_THAT(measurer.compiles, ::testing::Each(::testing::Pair(::testing::_, 1)));
  EXPECT_TRUE(result.faults.empty());
  EXPECT_NEAR(measurer.clock.count(), 6, 0.6);
}

TEST(Search, IsNotMisledWhenHalfOfAllSamplesAreDisturbed) {
  Random random;
  for (int run = 0; run < 5; ++run) {
    OnePart measurer;
    measurer.slowness = [&] {
      return 1 + (random.fraction() * (random.next() % 2 == 0 ? 1.5 : 0.02));
    };
    EXPECT_LE(measurer.cost(measurer.search_for(30).object), measurer.cost("725"))
        << "at most a step from the best";
    // Luck must not add up from one incumbent to the next.
    const double scale = measurer.stored.front().seconds / measurer.cost("444");
    for (const cache::Trial& trial : measurer.stored) {
      EXPECT_GT(trial.seconds / scale, 0.85 * measurer.cost("726"));
    }
  }
}

TEST(Search, KeepsTheBudgetToATenthOrOneTrialWhateverTakesTheTime) {
  for (const double budget : {0.01, 1.0, 10.0, 60.0}) {
    for (const double call : {1e-6, 0.03, 0.09, 0.4, 3.0}) {
      for (const double compiling : {0.02, 0.5, 6.0}) {
        for (const double preparing : {0.0, 0.3 * budget}) {
          OnePart measurer;
          measurer.cost = [=, bowl = measurer.cost](const std::string& tiles) {
            return call * bowl(tiles) / 0.017;
          };
          measurer.compiling = Seconds(compiling);
          measurer.preparing = Seconds(preparing);
          measurer.search_for(budget);
          // A trial is a compile, a timing and a check. A short call is sampled several times.
          const double trial =
              compiling + (2 * call) + (1.25 * preparing) + std::min(8 * call, 0.7) + 0.04;
          EXPECT_LE(measurer.clock.count(), budget + std::max(budget / 10, trial))
              << "calls of " << call << ", compiles of " << compiling << ", checks of "
              << preparing;
        }
      }
    }
  }
}

TEST(Search, UsesEveryCompileAndTimingSlot) {
  OnePart one;
  OnePart many;
  many.cores = 8;
  many.hosts = 4;
  const PartResult result = many.search_for(4);
  EXPECT_EQ(result.object, "726");
  EXPECT_GT(result.trials, 2 * one.search_for(4).trials);
  double best = HUGE_VAL;
  for (const cache::Trial& trial : many.stored) {
    EXPECT_NEAR(trial.seconds, many.cost(tiles_in(trial.schedule)), 1e-9);
    if (trial.outcome == Outcome::incumbent) {
      EXPECT_LT(trial.seconds, std::exchange(best, trial.seconds));
    }
  }
}

TEST(Search, ChangesTheKnobsOfEqualStagesTogether) {
  OnePart measurer;
  measurer.space.equivalence_class = [](const std::string& knob) {
    return knob == "c" ? "a" : knob;
  };
  measurer.search_for(100, stop_after(2));
  EXPECT_EQ(tiles_in(measurer.stored.at(1).schedule), "545");
}

TEST(Search, TunesAnotherStructureThatLosesAtFirst) {
  OnePart measurer;
  // Only with a = 5 is there a knob c.
  measurer.space.plan = [](Choices choices) {
    const bool other = choices.contains("a") && choices["a"] == 5;
    if (!other) choices.erase("c");
    Plan plan = three_tiles(choices);
    plan.knobs.resize(other ? 3 : 2);
    return plan;
  };
  measurer.cost = [](const std::string& tiles) {
    return tiles == "543" ? 5e-4 : tiles[0] == '5' ? 1.1e-3 : 1e-3;
  };
  EXPECT_EQ(measurer.search_for(100, stop_after(20)).object, "543");
}

TEST(Search, JumpsWhereNoSingleStepHelps) {
  OnePart measurer;
  measurer.cost = [](const std::string& tiles) { return tiles.starts_with("53") ? 1e-3 : 2e-3; };
  EXPECT_THAT(measurer.search_for(60).object, ::testing::StartsWith("53"));
}

TEST(Search, EndsEarlyWhenTheSpaceIsExhausted) {
  OnePart measurer;
  measurer.space.plan = [](const planner::Choices& choices) {
    planner::Plan plan = three_tiles(choices);
    plan.knobs.resize(1);
    if (plan.knobs[0].chosen == 2) fail(ErrorCode::schedule, "these do not go together");
    return plan;
  };
  const PartResult result = measurer.search_for(1000);
  EXPECT_EQ(result.object, "744");
  EXPECT_EQ(result.trials, 7);
  EXPECT_TRUE(result.faults.empty());
  EXPECT_LT(measurer.clock.count(), 10);
}

TEST(Search, TimesEqualCodeOnceAndSlowCodeBriefly) {
  OnePart measurer;
  measurer.generate = [](const std::string& tiles) { return tiles[0] == '4' ? "444" : "slow"; };
  measurer.cost = [](const std::string& object) { return object == "slow" ? 0.5 : 1e-3; };
  EXPECT_EQ(measurer.search_for(3).trials, 2);
  EXPECT_EQ(measurer.samples["slow"], 1);
  EXPECT_EQ(measurer.stored.back().outcome, Outcome::duplicate);
}

TEST(Search, NoBadCandidateWinsAndTheSearchGoesOn) {
  OnePart measurer;
  measurer.crashes = "544";
  measurer.hangs = "454";
  measurer.wrong = "445";
  measurer.unconfirmed = "344";
  measurer.cost = [](const std::string& tiles) {
    return tiles == "445" || tiles == "344" ? 1e-4 : tiles == "434" ? 5e-4 : 1e-3;
  };
  const PartResult result = measurer.search_for(30);
  EXPECT_EQ(result.object, "434");
  ASSERT_EQ(result.faults.size(), 3);
  EXPECT_EQ(result.faults[0].message, "it crashed");
  EXPECT_THAT(to_string(result.faults[0].schedule), HasSubstr("tile(a, 5)"));
  EXPECT_EQ(result.faults[1].message, "it hung");
  EXPECT_EQ(result.faults[2].message, "it gave a wrong answer");

  measurer.compiles.clear();
  measurer.clock = {};
  EXPECT_EQ(measurer.search_for(30).faults.size(), 3);
  for (const char* bad : {"544", "454", "445", "344"})
    EXPECT_FALSE(measurer.compiles.contains(bad));
}

TEST(Search, AHangDoesNotBreakAShortBudget) {
  OnePart measurer;
  measurer.hangs = "544";
  EXPECT_TRUE(measurer.search_for(2).faults.empty());
  EXPECT_LE(measurer.clock.count(), 2.2);
  EXPECT_EQ(measurer.stored.back().outcome, Outcome::unfinished);
}

TEST(Search, AWrongDefaultIsAnError) {
  OnePart measurer;
  measurer.wrong = "444";
  EXPECT_THAT(testing::thrown(ErrorCode::internal, [&] { measurer.search_for(1); }),
              HasSubstr("the default schedule failed: it gave a wrong answer. This is Kiln's"));
}

TEST(Search, TheDefaultStaysUnlessItLosesTheFinalComparison) {
  OnePart measurer;
  measurer.cost = [&](const std::string& tiles) {
    if (tiles == "444") return 1e-3;
    return tiles == "544" && measurer.clock < Seconds(1) ? 5e-4 : 1.2e-3;
  };
  const PartResult result = measurer.search_for(3);
  EXPECT_EQ(result.object, "444");
  EXPECT_EQ(result.best_seconds, result.default_seconds);
}

TEST(Search, TheIncumbentWinsIfTheFinalistsDoNotFitInMemory) {
  OnePart measurer;
  const auto fill_memory_at_the_bottom = [&](const TuneProgress& progress) {
    if (progress.best_seconds < 10.5e-3) measurer.capacity = 1;
    return measurer.capacity > 1;
  };
  EXPECT_EQ(measurer.search_for(60, {.progress = fill_memory_at_the_bottom}).object, "726");
}

TEST(Search, StartsFromHintsAndStopsWhenTold) {
  OnePart measurer;
  const PartResult result = measurer.search_for(
      100,
      stop_after(2, {.hints = {{{"a", 7}, {"b", 2}, {"gone", 1}}}, .baseline = plan_of("184")}));
  EXPECT_EQ(result.trials, 2);
  EXPECT_EQ(result.choices, (Choices{{"a", 7}, {"b", 2}}));
  EXPECT_DOUBLE_EQ(result.baseline_seconds.value_or(0), 24e-3);
  EXPECT_LT(measurer.clock.count(), 2);
}

TEST(Search, APreviousWinnerOutlastsTheShortestSearch) {
  OnePart stopped;
  EXPECT_EQ(stopped.search_for(100, stop_after(1, {.previous_winner = plan_of("725")})).object,
            "725");
  OnePart hurried;
  EXPECT_EQ(hurried.search_for(1e-3, {.previous_winner = plan_of("725")}).object, "725");
}

TEST(Search, APreviousWinnerThatNowFailsLosesItsPlace) {
  for (std::string OnePart::* flaw : {&OnePart::wrong, &OnePart::crashes}) {
    for (const int trials : {1, 5}) {
      OnePart measurer;
      measurer.*flaw = "726";
      const PartResult result =
          measurer.search_for(100, stop_after(trials, {.previous_winner = plan_of("726")}));
      EXPECT_NE(result.object, "726");
      EXPECT_EQ(result.faults.size(), 1);
    }
  }
}

TEST(Search, AnInterruptionLeavesTheBestSoFarWithNoFinalComparison) {
  OnePart measurer;
  std::vector<std::string> incumbents;
  Seconds stopped_at = {};
  const auto improved = [&](const PartResult& best) {
    incumbents.push_back(best.object);
    stopped_at = measurer.clock;
  };
  const PartResult result = measurer.search_for(
      100, {.improved = improved, .interrupted = [&] { return incumbents.size() == 3; }});
  EXPECT_EQ(incumbents.at(0), "444");
  EXPECT_EQ(result.object, incumbents.at(2));
  EXPECT_TRUE(measurer.stopped);
  EXPECT_FALSE(result.had_final_comparison);
  EXPECT_EQ(measurer.clock, stopped_at);
}

TEST(Search, GoesOnFromTheBestOfTwoRunsThatOverlapped) {
  OnePart longer;
  const std::string best = longer.search_for(100, stop_after(20)).object;
  OnePart shorter;
  shorter.search_for(100, stop_after(2));
  longer.stored.insert(longer.stored.end(), shorter.stored.begin(), shorter.stored.end());
  const PartResult resumed = longer.search_for(100, stop_after(1));
  EXPECT_LE(longer.cost(resumed.object), longer.cost(best));
}

TEST(Search, GoesOnFromItsHistoryOnAMachineThatHasSlowedDown) {
  OnePart measurer;
  const PartResult first = measurer.search_for(100, stop_after(8));
  measurer.cost = [bowl = measurer.cost](const std::string& tiles) { return 2 * bowl(tiles); };
  EXPECT_EQ(measurer.search_for(100, stop_after(1)).object, first.object);

  const PartResult last = measurer.search_for(100, stop_after(50));
  EXPECT_EQ(last.object, "726");
  EXPECT_EQ(std::pair(last.resumed_trials, last.trials), std::pair(8, 50));
  std::set<std::string> schedules;
  for (double elapsed = 0; const cache::Trial& trial : measurer.stored) {
    EXPECT_TRUE(schedules.insert(trial.schedule).second);
    EXPECT_NEAR(trial.seconds, measurer.cost(tiles_in(trial.schedule)) / 2, 1e-9);
    EXPECT_GT(trial.elapsed_seconds, std::exchange(elapsed, trial.elapsed_seconds));
  }
}

}  // namespace
}  // namespace kiln::tuner
