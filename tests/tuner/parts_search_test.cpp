// A search among several parts, on a made-up space and a made-up clock.
#include <gmock/gmock.h>

#include <deque>

#include "tests/tuner/fake_measurer.h"
#include "tuner/search/allocation.h"
#include "tuner/search/local_search.h"
#include "tuner/search/search.h"

namespace kiln::tuner {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Every part has the same bowl, and the whole takes the sum of its steps' times.
struct Model : FakeMeasurer {
  explicit Model(const std::vector<int>& counts) : stored(counts.size()) {
    for (const int count : counts)
      parts.push_back({.name = std::to_string(parts.size()), .count = count});
    cost = [bowl = cost](const std::string& tiles) { return bowl(tiles) / 10; };
    whole_cost = [this](const WholeCode& code) { return sum_of(code); };
    whole.schedule_of = [](auto) { return Schedule(); };
  }

  [[nodiscard]] double sum_of(const WholeCode& code) const {
    double seconds = 0;
    for (int part = 0; const std::string_view object : code.parts) {
      seconds += parts[part].count * part_cost(part, std::string(object));
      ++part;
    }
    return seconds;
  }

  SearchResult search_for(double budget, SearchOptions options = {}) {
    std::deque<LocalSearch> strategies;
    for (std::size_t n = 0; n < parts.size(); ++n) {
      parts[n].space = &space;
      parts[n].strategy = &strategies.emplace_back(space);
      parts[n].history = stored[n];
      parts[n].record = [this, n](const cache::Trial& trial) { stored[n].push_back(trial); };
    }
    options.start = clock;
    options.budget = Seconds(budget);
    options.whole = whole;
    return search(parts, *this, options);
  }

  std::vector<SearchPart> parts;
  WholeOptions whole;
  std::vector<std::vector<cache::Trial>> stored;
};

std::vector<std::string> winners_of(const SearchResult& result) {
  std::vector<std::string> objects;
  objects.reserve(result.parts.size());
  for (const PartResult& part : result.parts) objects.push_back(part.object);
  return objects;
}

TEST(Allocation, GoesByTimeHeadroomGainsAndEffort) {
  const Prospect usual{.best_seconds = 1, .default_seconds = 1, .knobs = 9, .effort = 1};
  const auto is_first = [&](void (*change)(Prospect&)) {
    std::vector<Prospect> parts = {usual, usual};
    change(parts[1]);
    return by_priority(parts).front() == 1;
  };
  EXPECT_TRUE(is_first([](Prospect& part) { part = {2, 2, 2, 9, 0, 1}; }));
  EXPECT_TRUE(is_first([](Prospect& part) { part.roofline_cost = 0.5; }));
  EXPECT_TRUE(is_first([](Prospect& part) { part.default_seconds = 1.1; }));
  EXPECT_TRUE(is_first([](Prospect& part) { part.effort = 0.5; }));
  EXPECT_FALSE(is_first([](Prospect& part) { part = {1, 1, 1, 9, 20, 0.5}; }));
}

TEST(Guidance, ImportantKnobsComeFirstAndThenWhatGainedElsewhere) {
  const SearchSpace space{three_tiles};
  const Guidance guidance{
      .importance = [](const std::string& knob) { return knob == "b" ? 1 : 0.5; },
      .effects = std::make_shared<SharedEffects>()};
  const auto first_try = [&] {
    LocalSearch strategy(space, guidance);
    strategy.observe({}, three_tiles({}).knobs, 1);
    return strategy.next();
  };
  EXPECT_EQ(first_try(), (Choices{{"b", 5}}));

  LocalSearch other(space, guidance);
  other.observe({}, three_tiles({}).knobs, 1);
  other.observe({{"b", 6}}, three_tiles({{"b", 6}}).knobs, 0.9);
  EXPECT_EQ(first_try(), (Choices{{"b", 6}}));
}

TEST(PartsSearch, FindsEachPartsBestAndConfirmsThemOnTheWhole) {
  Model model({6, 6, 3});
  const SearchResult result = model.search_for(30);
  EXPECT_THAT(winners_of(result), Each("726"));
  EXPECT_TRUE(result.is_confirmed);
  EXPECT_NEAR(result.default_seconds, 15 * 1.7e-3, 1e-9);
  EXPECT_NEAR(result.best_seconds, 15 * 1e-3, 1e-9);
}

TEST(PartsSearch, SpendsItsTimeWhereTheWholeDoes) {
  Model model({30, 6, 1, 0});
  model.cost = [](const std::string&) { return 1e-3; };
  const SearchResult result = model.search_for(15);
  EXPECT_GT(result.parts[0].trials, 2 * result.parts[1].trials);
  EXPECT_GT(result.parts[1].trials, 2 * result.parts[2].trials);
  EXPECT_EQ(result.parts[3].trials, 1);
  double effort = 0;
  for (const PartResult& part : result.parts) effort += part.effort;
  EXPECT_NEAR(effort, 1, 1e-12);
  // Nothing has changed, so there is nothing to compare.
  EXPECT_TRUE(result.is_confirmed);
  EXPECT_EQ(model.confirmations, 0);
}

TEST(PartsSearch, KeepsTheBudgetWhateverTakesTheTime) {
  for (const int count : {1, 30, 200}) {
    for (const std::size_t parts : {1, 3, 20}) {
      for (const int cores : {1, 4}) {
        Model model(std::vector<int>(parts, std::max(count / static_cast<int>(parts), 1)));
        model.cores = cores;
        model.preparing = Seconds(0.05);
        const SearchResult result = model.search_for(20);
        EXPECT_TRUE(result.is_confirmed);
        EXPECT_LT(result.best_seconds, result.default_seconds);
        EXPECT_NEAR(model.clock.count(), 20, 2) << count << " steps of " << parts << " parts";
      }
    }
  }
}

TEST(PartsSearch, WinnersThatSlowTheWholeDownAreDropped) {
  Model model({2, 2});
  model.whole_cost = [&](const WholeCode& code) {
    return model.sum_of(code) + (code.parts[1] == "444" ? 0 : 1e-2);
  };
  model.whole.confirmed = [&](const SearchResult& found) {
    EXPECT_EQ(found.parts[1].object, "444");
  };
  const SearchResult result = model.search_for(20);
  EXPECT_TRUE(result.is_confirmed);
  EXPECT_EQ(result.parts[1].object, "444");
  EXPECT_LE(result.best_seconds, result.default_seconds);
}

TEST(PartsSearch, AnEarlierWinnerGivesWayOnlyToWhatIsFasterOnTheWhole) {
  const auto winner_if = [](double earlier, double others) {
    Model model({1});
    model.parts[0].previous_winner = plan_of("544");
    model.whole_cost = [=](const WholeCode& code) {
      return code.parts[0] == "444" ? 1e-2 : code.parts[0] == "544" ? earlier : others;
    };
    return model.search_for(10).parts[0].object;
  };
  EXPECT_EQ(winner_if(8e-3, 9e-3), "544");
  EXPECT_EQ(winner_if(8e-3, 8e-3), "544");
  EXPECT_NE(winner_if(8e-3, 7e-3), "544");
  EXPECT_EQ(winner_if(12e-3, 11e-3), "444");
}

TEST(PartsSearch, AWinnerForOneKernelStaysUnlessThePartsAreFaster) {
  for (const double seconds : {3e-3, 5e-3}) {
    Model model({2, 2});
    model.whole.one_kernel = schedules::to_text(plan_of("111").numbered);
    model.whole_cost = [&](const WholeCode& code) {
      return code.one_kernel == "111" ? seconds : model.sum_of(code);
    };
    const SearchResult result = model.search_for(20);
    EXPECT_EQ(result.keeps_one_kernel, seconds < 4e-3);
    EXPECT_NEAR(result.best_seconds, std::min(seconds, 4e-3), 1e-9);
  }
}

TEST(PartsSearch, AnInterruptionLeavesOnlyWhatWasConfirmed) {
  for (const double when : {1.5, 40.0}) {
    Model model({6, 6});
    std::vector<std::string> confirmed = {"444", "444"};
    model.whole.confirmed = [&](const SearchResult& found) { confirmed = winners_of(found); };
    const SearchResult result =
        model.search_for(600, {.interrupted = [&] { return model.clock.count() > when; }});
    EXPECT_EQ(result.is_confirmed, when > 2);
    EXPECT_EQ(winners_of(result), confirmed);
    EXPECT_EQ(confirmed[0] == "444", when < 2);
    EXPECT_LT(model.clock.count(), when + 0.5);

    // The next run has the gains, however soon it is stopped.
    const SearchResult next = model.search_for(600, {.progress = [](auto&) { return false; }});
    EXPECT_TRUE(next.is_confirmed);
    EXPECT_LT(next.best_seconds, next.default_seconds);
    EXPECT_EQ(next.parts[0].trials, next.parts[0].resumed_trials);
  }
}

TEST(PartsSearch, GainsThatCannotBeConfirmedAreNotUsed) {
  Model broken({2});
  broken.whole_cost = [](const WholeCode&) -> double {
    throw Failure(Outcome::skipped, "no memory");
  };
  const SearchResult failed = broken.search_for(5);
  EXPECT_FALSE(failed.is_confirmed);
  EXPECT_EQ(failed.why_unconfirmed, "no memory");
  EXPECT_THAT(winners_of(failed), ElementsAre("444"));

  Model slow({5000});
  const SearchResult hurried = slow.search_for(5);
  EXPECT_FALSE(hurried.is_confirmed);
  EXPECT_THAT(hurried.why_unconfirmed, HasSubstr("the budget did not leave"));
  EXPECT_LT(slow.clock.count(), 5.5);
}

TEST(PartsSearch, ProgressHasARowForEachPart) {
  Model model({6, 2});
  int calls = 0;
  const auto check = [&](const TuneProgress& at) {
    EXPECT_EQ(at.trials, ++calls);
    EXPECT_EQ(at.parts.at(0).trials + at.parts.at(1).trials, at.trials);
    EXPECT_GT(at.parts.at(at.part).trials, 0);
    const double sum = (6 * at.parts[0].best_seconds) + (2 * at.parts[1].best_seconds);
    EXPECT_DOUBLE_EQ(at.best_seconds, calls == 1 ? 0 : sum);
    return calls < 10;
  };
  EXPECT_TRUE(model.search_for(100, {.progress = check}).stopped);
  EXPECT_EQ(calls, 10);
}

}  // namespace
}  // namespace kiln::tuner
