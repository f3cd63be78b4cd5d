#include "cache/store.h"

#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <functional>
#include <thread>

#include "tests/common/scratch.h"
#include "tests/common/thrown.h"

namespace kiln::cache {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tuning tuning(std::int64_t size = 512) {
  return {.key = {"abc", {size, 0, 7}, "", "cpu", "Some chip, avx2", 2},
          .schedule = "kiln schedule 1\n%2.tile(0, " + std::to_string(size) + ")\n",
          .choices = {{"%2.block 0", -1}, {"%2.tile", size}},
          .best_seconds = 0.25,
          .default_seconds = 0.5,
          .trials = 9,
          .search_seconds = 10.1,
          .cold = true,
          .label = "Y"};
}

Trial trial(int number, Outcome outcome = Outcome::wrong) {
  return {.number = number,
          .schedule = tuning(number).schedule,
          .choices = tuning(number).choices,
          .code = ~std::uint64_t{7},
          .outcome = outcome,
          .seconds = 1.0 / 3,
          .elapsed_seconds = 0.1 * number,
          .message = "y[3] is 1, not 2"};
}

std::string standard_error_of(const std::function<void()>& action) {
  ::testing::internal::CaptureStderr();
  action();
  return ::testing::internal::GetCapturedStderr();
}

pid_t in_child(const std::function<bool()>& action) {
  const pid_t child = fork();
  if (child == 0) _exit(action() ? 0 : 1);
  return child;
}

bool succeeds(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

class Cache : public ::testing::Test {
 protected:
  void execute(const char* sql) const {
    sqlite3* connection = nullptr;
    sqlite3_open(store.path().c_str(), &connection);
    EXPECT_EQ(sqlite3_exec(connection, sql, nullptr, nullptr, nullptr), SQLITE_OK) << sql;
    sqlite3_close(connection);
  }

  // Every operation misses or is dropped, with one warning, and the file stays as it is.
  void expect_untouched(const std::string& warning) const {
    const std::string before = folder.read("cache.db");
    const std::string said = standard_error_of([&] {
      EXPECT_FALSE(store.find_tuning(tuning().key));
      EXPECT_FALSE(store.put_tuning(tuning()));
      EXPECT_FALSE(store.put_binary("key", "code"));
    });
    EXPECT_THAT(said, HasSubstr(warning));
    EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
    EXPECT_THAT(testing::thrown(ErrorCode::io, [&] { return store.contents(); }),
                HasSubstr(warning));
    EXPECT_TRUE(folder.read("cache.db") == before);
    EXPECT_EQ(folder.listing(), "cache.db");
  }

  testing::ScratchFolder folder;
  Store store{folder.path("cache.db")};
};

TEST_F(Cache, ReadingCreatesNothing) {
  EXPECT_FALSE(store.find_tuning(tuning().key));
  EXPECT_FALSE(store.find_binary("key"));
  EXPECT_TRUE(store.contents().tunings.empty());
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
  EXPECT_EQ(store.contents().tunings.at(0).schedule, "better");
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

TEST_F(Cache, TablesOfAnotherShapeAreAMissAndAWarning) {
  store.put_tuning(tuning());
  execute("DROP TABLE trials; ALTER TABLE tunings DROP COLUMN choices");
  EXPECT_THAT(standard_error_of([&] { EXPECT_FALSE(store.find_tuning(tuning().key)); }),
              HasSubstr("set aside as"));
  EXPECT_TRUE(store.add_trial(tuning().key, "", trial(1)));
}

TEST_F(Cache, KeepsBinariesPrivatelyUnderAnyPath) {
  const Store nested(folder.path("a b/%41?#é/cache.db"));
  const std::string code("\0\xff code", 7);
  ASSERT_TRUE(nested.put_binary("key", code));
  EXPECT_EQ(nested.find_binary("key"), code);
  EXPECT_FALSE(nested.find_binary("other key"));
  EXPECT_EQ(nested.contents().binary_bytes, 7);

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

TEST_F(Cache, LoadsNoCodeThatOthersCouldHaveWritten) {
  store.put_binary("key", "code");
  store.put_tuning(tuning());
  chmod(store.path().c_str(), 0660);
  EXPECT_THAT(standard_error_of([&] { EXPECT_FALSE(store.find_binary("key")); }),
              HasSubstr("can be written by other users"));
  EXPECT_TRUE(store.find_tuning(tuning().key));
  chmod(store.path().c_str(), 0644);
  EXPECT_TRUE(store.find_binary("key"));
}

TEST_F(Cache, LeavesAnotherProgramsDatabase) {
  execute("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)");
  expect_untouched("is not a file of Kiln's");
}

TEST_F(Cache, LeavesATextFile) {
  folder.write("cache.db", std::string(500, 'x'));
  expect_untouched("is not a file of Kiln's");
}

TEST_F(Cache, LeavesAFileOfOneByte) {
  folder.write("cache.db", "x");
  expect_untouched("is not a file of Kiln's");
}

TEST_F(Cache, LeavesANewerKilnsFile) {
  store.put_tuning(tuning());
  execute("PRAGMA user_version = 99");
  expect_untouched("is from a newer Kiln");
}

TEST_F(Cache, SetsADamagedFileAsideAndStartsAgain) {
  store.put_tuning(tuning());
  const std::string half = folder.read("cache.db").substr(0, 5000);
  folder.write("cache.db", half);
  EXPECT_THAT(standard_error_of([&] { EXPECT_TRUE(store.put_tuning(tuning(8))); }),
              HasSubstr("set aside as " + store.path() + ".damaged"));
  EXPECT_TRUE(folder.read("cache.db.damaged") == half);
  EXPECT_TRUE(store.find_tuning(tuning(8).key));

  folder.write("cache.db", half);
  EXPECT_FALSE(store.find_tuning(tuning().key));
  EXPECT_EQ(folder.listing(), "cache.db.damaged cache.db.damaged-2");
}

TEST_F(Cache, AFlippedBitNeverGivesAWrongRecord) {
  const std::string code(300, 'c');
  store.put_tuning(tuning());
  store.put_binary("key", code);
  store.add_trial(tuning().key, "", trial(1));
  const std::string sound = folder.read("cache.db");
  int misses = 0;
  standard_error_of([&] {
    for (std::size_t at = 0; at < sound.size(); at += 17) {
      if (sound[at] == 0) continue;
      std::string damaged = sound;
      damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
      const testing::ScratchFolder other;
      const Store copy(other.write("cache.db", damaged));
      chmod(copy.path().c_str(), 0600);
      const auto binary = copy.find_binary("key");
      const auto found = copy.find_tuning(tuning().key);
      EXPECT_EQ(binary.value_or(code), code) << at;
      EXPECT_EQ(found.value_or(tuning()).schedule, tuning().schedule) << at;
      EXPECT_EQ(found.value_or(tuning()).choices, tuning().choices) << at;
      for (const Trial& read : copy.trials_of(tuning().key)) EXPECT_EQ(read, trial(1)) << at;
      misses += binary && found ? 0 : 1;
    }
  });
  EXPECT_GT(misses, 50);
}

TEST_F(Cache, APathThatCannotBeUsedIsAWarning) {
  const Store blocked(folder.write("file", "") + "/cache.db");
  EXPECT_THAT(standard_error_of([&] { EXPECT_FALSE(blocked.put_tuning(tuning())); }),
              HasSubstr("Not a directory"));
}

TEST_F(Cache, AWriteWithNoRoomLosesOnlyItself) {
  store.put_tuning(tuning());
  EXPECT_TRUE(succeeds(in_child([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit = {1 << 16, 1 << 16};
    setrlimit(RLIMIT_FSIZE, &limit);
    return !store.put_binary("key", std::string(1 << 20, 'c'));
  })));
  EXPECT_TRUE(store.find_tuning(tuning().key));
}

TEST_F(Cache, IsReadInAReadOnlyFolder) {
  store.put_tuning(tuning());
  chmod(store.path().c_str(), 0444);
  chmod(folder.path().c_str(), 0555);
  EXPECT_TRUE(succeeds(in_child([&] {
    // Permissions do not bind root.
    constexpr uid_t kNobody = 65534;
    if (geteuid() == 0 && setuid(kNobody) != 0) return false;
    return store.find_tuning(tuning().key) && !store.put_tuning(tuning(8));
  })));
  chmod(folder.path().c_str(), 0700);
}

TEST_F(Cache, EightProcessesStartOnAMissingFile) {
  for (int round = 0; round < 10; ++round) {
    const Store fresh(folder.path(std::to_string(round) + "/cache.db"));
    std::vector<pid_t> children;
    for (int n = 0; n < 8; ++n) {
      children.push_back(in_child([&] {
        return !fresh.find_tuning(tuning(n).key) && fresh.put_tuning(tuning(n)) &&
               fresh.put_binary("key", "code") && fresh.find_binary("key") == "code";
      }));
    }
    for (const pid_t child : children) EXPECT_TRUE(succeeds(child));
    EXPECT_EQ(fresh.contents().tunings.size(), 8);
  }
}

TEST_F(Cache, AChildForkedWhileAThreadWritesKeepsItsCommits) {
  std::atomic<bool> done = false;
  std::thread writer([&] {
    while (!done) {
      store.put_binary("key", "code");
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  });
  for (int n = 0; n < 10; ++n) {
    EXPECT_TRUE(succeeds(in_child([&] { return store.put_tuning(tuning(n)); })));
  }
  done = true;
  writer.join();
  EXPECT_EQ(store.contents().tunings.size(), 10);
}

TEST_F(Cache, KillingAWriterLosesNothingThatItCommitted) {
  std::int64_t committed = 0;
  for (int round = 0; round < 20; ++round) {
    std::array<int, 2> ends = {};
    ASSERT_EQ(pipe(ends.data()), 0);
    const pid_t child = in_child([&] {
      while (store.put_tuning(tuning(committed)) && write(ends[1], ".", 1) == 1) ++committed;
      return false;
    });
    close(ends[1]);
    std::this_thread::sleep_for(std::chrono::microseconds(700 * round));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    for (char mark = 0; read(ends[0], &mark, 1) == 1;) ++committed;
    close(ends[0]);
    ASSERT_GE(std::ssize(store.contents().tunings), committed);
  }
  EXPECT_TRUE(store.put_tuning(tuning()));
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
