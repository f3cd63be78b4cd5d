// Files that are damaged, foreign, full or forbidden.
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "tests/cache/fixture.h"

namespace kiln::cache {
namespace {

using ::testing::HasSubstr;

// Permissions do not bind root.
bool holds_for_a_plain_user(const std::function<bool()>& action) {
  constexpr uid_t kNobody = 65534;
  return succeeds(in_child([&] { return (geteuid() != 0 || setuid(kNobody) == 0) && action(); }));
}

TEST_F(Cache, TablesOfAnotherShapeAreAMissAndAWarning) {
  store.put_tuning(tuning());
  execute("DROP TABLE trials; ALTER TABLE tunings DROP COLUMN choices");
  EXPECT_THAT(standard_error_of([&] { EXPECT_FALSE(store.find_tuning(tuning().key)); }),
              HasSubstr("set aside as"));
  EXPECT_TRUE(store.add_trial(tuning().key, "", trial(1)));
}

TEST_F(Cache, LoadsNoCodeThatOthersCouldHaveWritten) {
  store.put_binary({"key"}, "Y", "code");
  store.put_tuning(tuning());
  chmod(store.path().c_str(), 0660);
  EXPECT_THAT(standard_error_of([&] { EXPECT_FALSE(store.find_binary({"key"})); }),
              HasSubstr("can be written by other users"));
  EXPECT_TRUE(store.find_tuning(tuning().key));
  chmod(store.path().c_str(), 0644);
  EXPECT_TRUE(store.find_binary({"key"}));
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

TEST_F(Cache, LeavesANewerKilnsFileThatItCannotParse) {
  store.put_tuning(tuning());
  execute(
      "PRAGMA user_version = 2; PRAGMA writable_schema = ON;"
      "UPDATE sqlite_master SET sql = sql || ' FUTURE' WHERE name = 'stages'");
  expect_untouched("is from a newer Kiln");
}

TEST_F(Cache, LeavesANewerKilnsFileThatIsCutShort) {
  store.put_tuning(tuning());
  execute("PRAGMA user_version = 2");
  folder.write("cache.db", folder.read("cache.db").substr(0, 5000));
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
  store.put_binary({"key"}, "Y", code);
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
      const auto binary = copy.find_binary({"key"});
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
    return !store.put_binary({"key"}, "Y", std::string(1 << 20, 'c'));
  })));
  EXPECT_TRUE(store.find_tuning(tuning().key));
}

TEST_F(Cache, IsReadInAReadOnlyFolder) {
  store.put_tuning(tuning());
  chmod(store.path().c_str(), 0444);
  chmod(folder.path().c_str(), 0555);
  EXPECT_TRUE(holds_for_a_plain_user(
      [&] { return store.find_tuning(tuning().key) && !store.put_tuning(tuning(8)); }));
  chmod(folder.path().c_str(), 0700);
}

TEST_F(Cache, LeavesNothingBesideAReadOnlyFile) {
  store.put_tuning(tuning());
  chmod(store.path().c_str(), 0444);
  chmod(folder.path().c_str(), 0777);
  EXPECT_TRUE(holds_for_a_plain_user([&] {
    return store.find_tuning(tuning().key) && verify(store).sound == 1 &&
           !store.put_tuning(tuning(8));
  }));
  EXPECT_EQ(folder.listing(), "cache.db");
}

// As in a copy that was made after a kill.
TEST_F(Cache, ReadsALogThatItCannotMerge) {
  store.put_tuning(tuning(1));
  sqlite3* keeper = nullptr;
  sqlite3_open(store.path().c_str(), &keeper);
  sqlite3_db_config(keeper, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_exec(keeper, "SELECT * FROM settings", nullptr, nullptr, nullptr);
  store.put_tuning(tuning(2));
  sqlite3_close(keeper);
  std::filesystem::remove(store.path() + "-shm");
  const std::string before = folder.read("cache.db") + folder.read("cache.db-wal");

  EXPECT_TRUE(Store(store.path(), true).find_tuning(tuning(2).key));
  for (const char* name : {"cache.db", "cache.db-wal"}) chmod(folder.path(name).c_str(), 0444);
  for (const mode_t mode : {0555, 0777}) {
    chmod(folder.path().c_str(), mode);
    EXPECT_TRUE(holds_for_a_plain_user([&] { return contents_of(store).tunings.size() == 2; }));
  }
  EXPECT_EQ(folder.listing(), "cache.db cache.db-wal");
  EXPECT_TRUE(folder.read("cache.db") + folder.read("cache.db-wal") == before);
}

TEST_F(Cache, RecoversTheTuningsOfADamagedFile) {
  for (int size = 0; size < 200; ++size) store.put_tuning(tuning(size));
  store.put_binary({"key"}, "Y", std::string(100000, 'c'));
  const std::string sound = folder.read("cache.db");

  folder.write("cache.db", sound.substr(0, sound.size() - 50000));
  EXPECT_THAT(standard_error_of([&] { EXPECT_TRUE(store.find_tuning(tuning(7).key)); }),
              HasSubstr("Tunings recovered: 200"));
  EXPECT_EQ(contents_of(store).tunings.size(), 200);

  // The rows before a lost page, and those after it.
  std::string holed = sound;
  const std::size_t page = holed.find(tuning(100).schedule) / 4096 * 4096;
  folder.write("cache.db", holed.replace(page, 4096, 4096, '\0'));
  standard_error_of([&] { prune(store, "", std::nullopt); });
  EXPECT_TRUE(store.find_tuning(tuning(0).key));
  EXPECT_FALSE(store.find_tuning(tuning(100).key));
  EXPECT_TRUE(store.find_tuning(tuning(199).key));
  EXPECT_GT(verify(store).sound, 150);
  EXPECT_TRUE(folder.read("cache.db.damaged-2") == holed);
}

TEST_F(Cache, RecoversTheTuningsOfAFileWhoseHeaderIsLost) {
  for (int size = 0; size < 50; ++size) store.put_tuning(tuning(size));
  const std::string fresh = folder.read("cache.db");
  prune(store, "", std::nullopt);
  for (const std::string& sound : {fresh, folder.read("cache.db")}) {
    using Harm = std::tuple<std::size_t, std::size_t, char>;
    for (const auto& [at, count, byte] : {Harm{0, 100, 0}, Harm{0, 512, 0}, Harm{0, 4096, 0},
                                          Harm{0, 4096, 'x'}, Harm{68, 4, 0}, Harm{100, 400, 0}}) {
      const testing::ScratchFolder other;
      const std::string damaged = std::string(sound).replace(at, count, count, byte);
      const Store copy(other.write("cache.db", damaged));
      EXPECT_THAT(testing::thrown(ErrorCode::io, [&] { return verify(copy); }),
                  HasSubstr("'kiln cache prune' sets it aside"));
      EXPECT_THAT(standard_error_of([&] { EXPECT_TRUE(copy.put_tuning(tuning(99))); }),
                  HasSubstr("Tunings recovered: 50"))
          << at << ' ' << count;
      EXPECT_TRUE(other.read("cache.db.damaged") == damaged);
    }
  }
}

TEST_F(Cache, StartsAgainAfterAFileOfZeros) {
  folder.write("cache.db", std::string(8192, '\0'));
  standard_error_of([&] { EXPECT_TRUE(store.put_tuning(tuning())); });
  EXPECT_EQ(folder.listing(), "cache.db cache.db.damaged");
}

TEST_F(Cache, LeavesAnotherProgramsDatabaseWhoseHeaderIsLost) {
  execute("CREATE TABLE tunings (note TEXT PRIMARY KEY)");
  folder.write("cache.db", folder.read("cache.db").replace(0, 100, 100, '\0'));
  expect_untouched("is not a file of Kiln's");
}

// No file can grow there.
bool holds_on_a_full_disk(const std::function<bool()>& action) {
  return succeeds(in_child([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit none = {0, 0};
    return setrlimit(RLIMIT_FSIZE, &none) == 0 && action();
  }));
}

TEST_F(Cache, IsReadOnAFullDiskAndLeavesNothingThere) {
  store.put_tuning(tuning());
  store.put_binary({"key"}, "Y", "code");
  const auto reads = [](const Store& from) {
    return from.find_tuning(tuning().key) && from.find_binary({"key"}) == "code";
  };
  EXPECT_TRUE(holds_on_a_full_disk([&] { return reads(store) && !store.put_tuning(tuning(8)); }));
  EXPECT_EQ(folder.listing(), "cache.db");

  for (const char* name : {"cache.db-shm", "cache.db-wal"}) {
    chmod(folder.write(name, "").c_str(), 0600);
    EXPECT_TRUE(holds_on_a_full_disk([&] { return reads(Store(store.path(), true)); })) << name;
  }
}

TEST_F(Cache, ADamagedFileStaysUntilThereIsRoomForItsTunings) {
  store.put_tuning(tuning());
  folder.write("cache.db", folder.read("cache.db").replace(0, 100, 100, '\0'));
  EXPECT_TRUE(holds_on_a_full_disk([&] { return !store.find_tuning(tuning().key); }));
  EXPECT_EQ(folder.listing(), "cache.db");
  standard_error_of([&] { EXPECT_TRUE(store.find_tuning(tuning().key)); });
}

TEST_F(Cache, FrozenChangesNothingEvenIfItIsDamaged) {
  const Store frozen(store.path(), true);
  EXPECT_FALSE(frozen.put_tuning(tuning()));
  EXPECT_EQ(folder.listing(), "");

  store.put_tuning(tuning());
  store.put_binary({"key"}, "Y", "code");
  execute("UPDATE binaries SET used_at = 0");
  const std::string before = folder.read("cache.db");
  const auto written = std::filesystem::last_write_time(folder.path());
  EXPECT_EQ(standard_error_of([&] {
              EXPECT_TRUE(frozen.find_tuning(tuning().key));
              EXPECT_EQ(frozen.find_binary({"key"}), "code");
              EXPECT_FALSE(frozen.put_binary({"other"}, "Y", "code"));
            }),
            "");
  EXPECT_TRUE(folder.read("cache.db") == before);
  EXPECT_EQ(std::filesystem::last_write_time(folder.path()), written);

  folder.write("cache.db", before.substr(0, 5000));
  EXPECT_THAT(standard_error_of([&] { EXPECT_FALSE(frozen.find_tuning(tuning().key)); }),
              HasSubstr("is damaged"));
  EXPECT_EQ(folder.listing(), "cache.db");
}

}  // namespace
}  // namespace kiln::cache
