// Storing records, and finding them again.
#include <filesystem>

#include "tests/cache/fixture.h"

namespace kiln::cache {
namespace {

using ::testing::ElementsAre;

TEST_F(Cache, ReadingCreatesNothing) {
  EXPECT_FALSE(store.find_tuning(tuning().key));
  EXPECT_FALSE(store.find_binary({"key"}));
  EXPECT_TRUE(contents_of(store).tunings.empty());
  EXPECT_EQ(folder.listing(), "");
}

TEST_F(Cache, FindsATuningByEveryPartOfItsKey) {
  ASSERT_TRUE(store.put_tuning(tuning()));
  const Tuning found = store.find_tuning(tuning().key).value();
  EXPECT_EQ(found.schedule, tuning().schedule);
  EXPECT_EQ(std::tuple(found.best_seconds, found.default_seconds, found.trials, found.label),
            std::tuple(0.25, 0.5, 9, "Y"));
  EXPECT_EQ(std::tuple(found.choices, found.search_seconds, found.cold),
            std::tuple(tuning().choices, 10.1, true));

  std::vector<TuningKey> others(7, tuning().key);
  others[0].fingerprint = "abd";
  others[1].sizes.pop_back();
  others[2].layouts = "strided 0";
  others[3].device = "cuda";
  others[4].chip = "Another chip";
  others[5].threads = 1;
  others[6].partial = "t1.tile(i0,4)";
  for (const TuningKey& key : others) {
    EXPECT_FALSE(store.find_tuning(key));
    store.put_tuning({.key = key});
  }
  store.put_tuning({.key = tuning().key, .schedule = "better"});
  EXPECT_EQ(store.find_tuning(tuning().key).value().schedule, "better");
  EXPECT_EQ(store.tunings_of("abc").size(), 7);
  EXPECT_EQ(contents_of(store).tunings.at(0).schedule, "better");
}

TEST_F(Cache, KeepsTrialsInOrderForEachKeyAndConditions) {
  const TuningKey key = tuning().key;
  std::vector<Trial> trials;
  for (int n = 0; n <= static_cast<int>(Outcome::wrong); ++n) {
    trials.push_back(trial(n + 1, static_cast<Outcome>(n)));
    ASSERT_TRUE(store.add_trial(key, "old build", trials.back()));
  }
  EXPECT_EQ(store.trials_of(key), trials);
  EXPECT_TRUE(store.trials_of(tuning(8).key).empty());
  EXPECT_TRUE(store.trials_of(key, "new build").empty());

  store.add_trial(key, "new build", trial(1));
  EXPECT_THAT(store.trials_of(key), ElementsAre(trial(1)));
  EXPECT_EQ(store.trials_of(key, "old build"), trials);
  store.forget_trials(key, "new build");
  EXPECT_EQ(store.trials_of(key), trials);
}

TEST_F(Cache, KeepsTheLatestChoicesOfEachStage) {
  store.put_stages({{"a", {{"tile", 4}, {"unroll", 2}}}, {"b", {{"tile", 8}}}});
  store.put_stages({{"a", {{"tile", 6}}}});
  EXPECT_EQ(store.find_stages({"a", "c"}), (StageChoices{{"a", {{"tile", 6}}}}));
}

TEST_F(Cache, KeepsBinariesPrivatelyUnderAnyPath) {
  const Store nested(folder.path("a b/%41?#é/cache.db"));
  const std::string code("\0\xff code", 7);
  ASSERT_TRUE(nested.put_binary({"key"}, "Y", code));
  EXPECT_EQ(nested.find_binary({"key"}), code);
  EXPECT_FALSE(nested.find_binary({"other key"}));
  EXPECT_EQ(contents_of(nested).binaries.at(0).bytes, 7);

  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(nested.path()).permissions(), static_cast<perms>(0600));
  EXPECT_EQ(std::filesystem::status(folder.path("a b")).permissions(), perms::owner_all);
}

TEST_F(Cache, TakesOverAnEmptyFileAndUsesALog) {
  folder.write("cache.db", "");
  ASSERT_TRUE(store.put_tuning(tuning()));
  const std::string header = folder.read("cache.db");
  EXPECT_EQ(header.substr(68, 4), "Kiln");
  EXPECT_EQ(header[18], 2) << "the file format's write version is 2 in WAL mode";
}

TEST(CachePath, FollowsTheEnvironment) {
  EXPECT_TRUE(succeeds(in_child([] {
    const auto with = [](const char* name, const char* value) {
      setenv(name, value, 1);
      return default_path();
    };
    clearenv();
    return default_path().empty() && with("HOME", "/h") == "/h/.cache/kiln/cache.db" &&
           with("XDG_CACHE_HOME", "relative") == "/h/.cache/kiln/cache.db" &&
           with("XDG_CACHE_HOME", "/x") == "/x/kiln/cache.db" &&
           with("KILN_CACHE", "") == "/x/kiln/cache.db" && with("KILN_CACHE", "k.db") == "k.db" &&
           Store("given.db").path() == "given.db";
  })));
}

}  // namespace
}  // namespace kiln::cache
