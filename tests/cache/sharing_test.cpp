// One file, in several processes and threads.
#include <linux/magic.h>
#include <sys/vfs.h>

#include <atomic>
#include <csignal>
#include <random>
#include <set>
#include <thread>

#include "tests/cache/fixture.h"

namespace {
std::atomic<bool> pretends_nfs = false;
}

// In place of the C library's, for the cache in this program.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int statfs(const char* /*path*/, struct statfs* system) noexcept {
  *system = {.f_type = pretends_nfs ? NFS_SUPER_MAGIC : EXT4_SUPER_MAGIC};
  return 0;
}

namespace kiln::cache {
namespace {

using ::testing::HasSubstr;

TEST_F(Cache, EightProcessesStartOnAMissingFile) {
  for (int round = 0; round < 10; ++round) {
    const Store fresh(folder.path(std::to_string(round) + "/cache.db"));
    std::vector<pid_t> children;
    for (int n = 0; n < 8; ++n) {
      children.push_back(in_child([&] {
        return !fresh.find_tuning(tuning(n).key) && fresh.put_tuning(tuning(n)) &&
               fresh.put_binary({"key"}, "Y", "code") && fresh.find_binary({"key"}) == "code";
      }));
    }
    for (const pid_t child : children) EXPECT_TRUE(succeeds(child));
    EXPECT_EQ(contents_of(fresh).tunings.size(), 8);
  }
}

TEST_F(Cache, AChildForkedWhileAThreadWritesKeepsItsCommits) {
  std::atomic<bool> done = false;
  std::thread writer([&] {
    while (!done) {
      store.put_binary({"key"}, "Y", "code");
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  });
  for (int n = 0; n < 10; ++n) {
    EXPECT_TRUE(succeeds(in_child([&] { return store.put_tuning(tuning(n)); })));
  }
  done = true;
  writer.join();
  EXPECT_EQ(contents_of(store).tunings.size(), 10);
}

TEST_F(Cache, KillingAWriterLosesNothingThatItCommitted) {
  std::minstd_rand random(1);
  std::int64_t committed = 0;
  for (int round = 0; round < 200; ++round) {
    std::array<int, 2> ends = {};
    ASSERT_EQ(pipe(ends.data()), 0);
    const pid_t child = in_child([&] {
      while (store.put_tuning(tuning(committed)) && write(ends[1], ".", 1) == 1) {
        store.put_binary({std::to_string(++committed % 7)}, "Y", std::string(20000, 'c'));
      }
      return false;
    });
    close(ends[1]);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 15000));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    for (char mark = 0; read(ends[0], &mark, 1) == 1;) ++committed;
    close(ends[0]);

    // Half of the time, the next writer is the one that finds the log.
    if (round % 2 == 0) continue;
    std::set<std::int64_t> held;
    for (const Tuning& found : store.tunings_of("abc")) held.insert(found.key.sizes[0]);
    ASSERT_EQ(std::distance(held.begin(), held.lower_bound(committed)), committed) << round;
    ASSERT_EQ(verify(store).damaged, 0) << round;
  }
  EXPECT_GT(committed, 0);
  // If the first writer was killed before it turned the log on, the file has a rollback journal
  // instead. Only a write removes one that has nothing to roll back.
  EXPECT_TRUE(store.put_tuning(tuning(committed)));
  EXPECT_EQ(folder.listing(), "cache.db");
}

TEST_F(Cache, OnANetworkEvenAReadLeavesTheLogMode) {
  store.put_tuning(tuning());
  const auto uses_log = [&] { return folder.read("cache.db").at(19) == 2; };
  folder.write("cache.db-shm", "another host's");
  pretends_nfs = true;
  EXPECT_TRUE(Store(store.path(), true).find_tuning(tuning().key));
  EXPECT_TRUE(uses_log());
  EXPECT_EQ(folder.read("cache.db-shm"), "another host's");

  EXPECT_TRUE(store.find_tuning(tuning().key));
  EXPECT_FALSE(uses_log());
  EXPECT_TRUE(store.put_tuning(tuning(8)));
  EXPECT_FALSE(uses_log());
  EXPECT_EQ(folder.listing(), "cache.db");
  pretends_nfs = false;
}

TEST_F(Cache, WaitsOnceForAStuckLockAndKeepsTheWinnerForLater) {
  store.put_tuning(tuning(1));
  sqlite3* other = nullptr;
  sqlite3_open(store.path().c_str(), &other);
  sqlite3_exec(other, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr);
  store.set_patience(std::chrono::milliseconds(1));
  EXPECT_THAT(standard_error_of([&] { EXPECT_FALSE(store.put_tuning(tuning(2))); }),
              HasSubstr("stays locked"));
  // The test would hang if this waited again.
  store.set_patience(std::chrono::hours(100));
  EXPECT_TRUE(store.offer_tuning(tuning(2), [](const Tuning&) { return true; }));
  EXPECT_TRUE(store.find_tuning(tuning(2).key));
  EXPECT_EQ(contents_of(store).tunings.size(), 1);

  sqlite3_close(other);
  EXPECT_TRUE(store.put_binary({"key"}, "Y", "code"));
  EXPECT_EQ(contents_of(store).tunings.size(), 2);
}

TEST_F(Cache, AFrozenReaderSeesWhatAWriterHasNotMergedYet) {
  store.put_tuning(tuning(1));
  sqlite3* other = nullptr;
  sqlite3_open(store.path().c_str(), &other);
  sqlite3_exec(other, "SELECT * FROM tunings", nullptr, nullptr, nullptr);
  store.put_tuning(tuning(2));
  EXPECT_THAT(folder.listing(), HasSubstr("cache.db-wal"));
  EXPECT_TRUE(Store(store.path(), true).find_tuning(tuning(2).key));
  sqlite3_close(other);
}

}  // namespace
}  // namespace kiln::cache
