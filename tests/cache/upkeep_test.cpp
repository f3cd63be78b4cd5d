// The limit on size, checking and pruning, and tunings as text.
#include <filesystem>

#include "cache/exchange.h"
#include "tests/cache/fixture.h"

namespace kiln::cache {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> codes_in(const Store& store) {
  std::vector<std::string> names;
  for (const Binary& binary : contents_of(store).binaries) names.push_back(binary.key.fingerprint);
  return names;
}

TEST_F(Cache, TheLimitEvictsTheLeastRecentlyUsedCodeAndNoTuning) {
  const std::string code(100000, 'c');
  prune(store, "", 400000);
  store.put_tuning(tuning());
  for (const char* name : {"a", "b", "c"}) store.put_binary({name}, "Y", code);
  execute("UPDATE binaries SET used_at = used_at - 100000");
  ASSERT_TRUE(store.find_binary({"a"}));
  store.put_binary({"d"}, "Y", code);
  EXPECT_THAT(codes_in(store), ElementsAre("d", "a", "c"));

  for (int n = 0; n < 20; ++n) store.put_binary({std::to_string(n)}, "Y", code);
  EXPECT_LT(std::filesystem::file_size(store.path()), 400000 + code.size() + 8192);

  EXPECT_EQ(prune(store, "", 1).binaries, 3);
  EXPECT_LT(std::filesystem::file_size(store.path()), code.size());
  store.put_binary({"a"}, "Y", code);
  store.put_binary({"b"}, "Y", code);
  EXPECT_THAT(codes_in(store), ElementsAre("b"));
  EXPECT_TRUE(store.find_tuning(tuning().key));
}

TEST_F(Cache, PruningRemovesWhatVerifyingFindsAndOtherBuildsCode) {
  for (const int n : {1, 2}) {
    store.put_tuning(tuning(n));
    store.add_trial(tuning().key, "", trial(n));
    store.put_stages({{std::to_string(n), {{"tile", n}}}});
    store.put_binary({.fingerprint = std::to_string(n), .build = "new"}, "Y", "code");
  }
  store.put_binary({.fingerprint = "3", .build = "old"}, "Y", "code");
  EXPECT_EQ(verify(store).sound, 9);

  execute(
      "UPDATE tunings SET trials = 0 WHERE rowid = 1; UPDATE trials SET code = 0 WHERE rowid = 1;"
      "UPDATE stages SET choices = '' WHERE rowid = 1; UPDATE binaries SET threads = 9 WHERE rowid "
      "= 1");
  EXPECT_EQ(verify(store).damaged, 4);
  const Pruned pruned = prune(store, "new", std::nullopt);
  EXPECT_EQ(std::pair(pruned.damaged, pruned.binaries),
            (std::pair<std::int64_t, std::int64_t>(4, 1)));
  EXPECT_EQ(verify(store).damaged, 0);
  EXPECT_EQ(verify(store).sound, 4);
  EXPECT_THAT(codes_in(store), ElementsAre("2"));
}

TEST_F(Cache, ADamagedLimitIsFoundAndNotObeyed) {
  prune(store, "", 400000);
  EXPECT_EQ(verify(store).sound, 1);
  execute("UPDATE settings SET value = -5");
  EXPECT_EQ(verify(store).damaged, 1);
  EXPECT_EQ(contents_of(store).size_limit, 1 << 30);
  EXPECT_EQ(prune(store, "", std::nullopt).damaged, 1);
}

TEST_F(Cache, LookingAtADamagedFileLeavesItThere) {
  store.put_tuning(tuning());
  folder.write("cache.db", folder.read("cache.db").substr(0, 5000));
  EXPECT_THAT(testing::thrown(ErrorCode::io, [&] { return verify(store); }),
              HasSubstr("'kiln cache prune' sets it aside"));
  EXPECT_EQ(folder.listing(), "cache.db");
}

TEST_F(Cache, ImportingKeepsWhatItHasUnlessToldToReplace) {
  store.put_tuning({.key = tuning(1).key, .schedule = "own"});
  EXPECT_EQ(import_tunings(store, {tuning(1), tuning(2)}, false), 1);
  EXPECT_EQ(store.find_tuning(tuning(1).key).value().schedule, "own");
  EXPECT_EQ(import_tunings(store, {tuning(1), tuning(2)}, true), 2);
  EXPECT_EQ(tunings_text(contents_of(store).tunings), tunings_text({tuning(1), tuning(2)}));
}

TEST(TuningsText, KeepsEveryFieldAndIgnoresOrderAndDates) {
  Tuning full = tuning(2);
  full.key.layouts = "strided 0";
  full.key.partial = "t1.tile(i0,4)";
  full.saved_at = 99;
  const std::string text = tunings_text({full, tuning(1)});
  const std::vector<Tuning> read = parse_tunings("\xef\xbb\xbf" + text, "t.json");
  ASSERT_EQ(read.size(), 2);
  const auto fields = [](const Tuning& t) {
    return std::tie(t.key, t.schedule, t.choices, t.best_seconds, t.default_seconds, t.trials,
                    t.search_seconds, t.cold, t.label);
  };
  EXPECT_TRUE(fields(read[1]) == fields(full));
  EXPECT_EQ(tunings_text(read), text);
}

TEST(TuningsText, NamesWhatIsWrong) {
  const std::string text = tunings_text({tuning(1)});
  const auto refusal = [](const std::string& bad) {
    return testing::thrown(ErrorCode::syntax, [&] { return parse_tunings(bad, "t.json"); });
  };
  const auto with = [&](std::string_view from, std::string_view to) {
    return refusal(std::string(text).replace(text.find(from), from.size(), to));
  };
  EXPECT_THAT(refusal(""), HasSubstr("t.json is not JSON"));
  EXPECT_THAT(refusal(text.substr(0, 100)), HasSubstr("at line 7"));
  EXPECT_THAT(refusal("\xff\xfe{"), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal("[]"), HasSubstr("not from 'kiln cache export'"));
  EXPECT_THAT(refusal(std::string(99, '[')), HasSubstr("nests more than 16 deep"));
  EXPECT_THAT(refusal(tunings_text({tuning(1), tuning(1)})), HasSubstr("tunings 1 and 2"));
  EXPECT_THAT(with("\"version\": 1", "\"version\": 2"), HasSubstr("from a newer Kiln"));
  EXPECT_EQ(with("\"chip\"", "\"chop\""), "t.json: tuning 1 has no \"chip\"");
  EXPECT_THAT(with("\"chip\"", "\"code\": 1, \"chip\""), HasSubstr("unknown field, \"code\""));
  EXPECT_THAT(with("\"threads\": 2", "\"threads\": 2.5"), HasSubstr("a whole number from 1"));
  EXPECT_THAT(with("\"threads\": 2", "\"threads\": 4294967298"), HasSubstr("in \"threads\""));
  EXPECT_THAT(with("%2.tile\"", "%2\\n\""), HasSubstr("no line break in \"choices\""));
  EXPECT_THAT(with("0.25", "-1"), HasSubstr("0 or more in \"best_s\""));
}

}  // namespace
}  // namespace kiln::cache
