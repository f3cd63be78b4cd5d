// A cache of a test's own, and records to put in it.
#pragma once

#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>

#include "cache/upkeep.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"

namespace kiln::cache {

inline Tuning tuning(std::int64_t size = 512) {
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

inline Trial trial(int number, Outcome outcome = Outcome::wrong) {
  return {.number = number,
          .schedule = tuning(number).schedule,
          .choices = tuning(number).choices,
          .code = ~std::uint64_t{7},
          .outcome = outcome,
          .seconds = 1.0 / 3,
          .elapsed_seconds = 0.1 * number,
          .message = "y[3] is 1, not 2"};
}

inline std::string standard_error_of(const std::function<void()>& action) {
  ::testing::internal::CaptureStderr();
  action();
  return ::testing::internal::GetCapturedStderr();
}

inline pid_t in_child(const std::function<bool()>& action) {
  const pid_t child = fork();
  if (child == 0) _exit(action() ? 0 : 1);
  return child;
}

inline bool succeeds(pid_t child) {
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
      EXPECT_FALSE(store.put_binary({"key"}, "Y", "code"));
    });
    EXPECT_THAT(said, ::testing::HasSubstr(warning));
    EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
    EXPECT_THAT(testing::thrown(ErrorCode::io, [&] { return contents_of(store); }),
                ::testing::HasSubstr(warning));
    EXPECT_THAT(testing::thrown(ErrorCode::io, [&] { return prune(store, "", 1); }),
                ::testing::HasSubstr(warning));
    EXPECT_TRUE(folder.read("cache.db") == before);
    EXPECT_EQ(folder.listing(), "cache.db");
  }

  testing::ScratchFolder folder;
  Store store{folder.path("cache.db")};
};

}  // namespace kiln::cache
