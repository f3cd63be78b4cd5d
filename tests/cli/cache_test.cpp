// `kiln cache`, and the cache's modes, as a user meets them.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/common/command_line.h"

namespace kiln {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

class CacheCommand : public testing::CommandLineTest {
 protected:
  CacheCommand() { write("twice.kiln", "2"); }

  void write(const char* name, const std::string& factor) const {
    folder.write(name, "size N = 900\ninput x: f32[N]\nindex i < N\ny(i) = " + factor +
                           " * x(i)\noutput y\n");
  }

  void tune() const { result_of("tune twice.kiln --budget 200ms --threads 1"); }

  std::string why(const std::string& arguments, const char* field) const {
    return result_of("cache show " + arguments)[field].dump();
  }
};

TEST_F(CacheCommand, ShowSaysWhyALookupMisses) {
  EXPECT_THAT(why("twice.kiln", "why_untuned"), HasSubstr("no such file"));
  tune();
  const json hit = result_of("cache show twice.kiln --threads 1");
  EXPECT_EQ(hit["schedule"], "tuned");
  EXPECT_EQ(hit["has_code"], true);
  EXPECT_EQ(hit["why_untuned"], nullptr);
  EXPECT_THAT(kiln("cache show twice.kiln --threads 1").out,
              AllOf(HasSubstr("Winner: hit"), HasSubstr("Code:   hit"), HasSubstr("\ny.")));

  EXPECT_THAT(why("twice.kiln --threads 2", "why_untuned"), HasSubstr("for 1 thread, not 2"));
  EXPECT_THAT(why("twice.kiln --threads 1 --strided x", "why_untuned"), HasSubstr("for dense"));
  EXPECT_THAT(why("twice.kiln --threads 1 --dynamic N", "why_no_code"),
              HasSubstr("which sizes are constants"));
  EXPECT_THAT(kiln("cache show twice.kiln --threads 1 --size N=1000").out,
              HasSubstr("y (N = 900), is for other sizes. The nearest schedule is used."));
  write("thrice.kiln", "3");
  EXPECT_THAT(why("thrice.kiln --threads 1", "why_untuned"), HasSubstr("another computation"));
  EXPECT_THAT(failure(1, "cache show twice.kiln --strided w"), HasSubstr("--strided: w cannot"));
}

TEST_F(CacheCommand, TuningsTravelAsText) {
  tune();
  EXPECT_EQ(result_of("cache export t.json")["exported"], 1);
  const std::string text = folder.read("t.json");
  EXPECT_EQ(kiln("cache export").out, text);
  EXPECT_EQ(kiln("cache export - --cache-mode read_write").out, text);
  EXPECT_EQ(result_of("cache import t.json --cache new.db")["imported"], 1);
  EXPECT_EQ(result_of("cache import t.json --cache new.db")["skipped"], 1);
  EXPECT_EQ(result_of("cache import t.json --cache new.db --replace")["imported"], 1);
  EXPECT_EQ(kiln("cache export --cache new.db").out, text);

  const json there = result_of("bench twice.kiln --threads 1 --cache new.db");
  EXPECT_EQ(there["schedule"], "tuned");
  EXPECT_EQ(there["compiled"], 1);

  folder.write("bad.json", std::string(text).replace(text.find("schedule 1"), 10, "schedule 9"));
  EXPECT_THAT(failure(1, "cache import bad.json --cache none.db"), HasSubstr("of tuning 1"));
  EXPECT_THAT(failure(1, "cache import new.db"), HasSubstr("new.db is a cache"));
  EXPECT_THAT(failure(1, "cache export new.db --cache new.db"), HasSubstr("the cache itself"));
  EXPECT_THAT(failure(1, "cache export t.json --cache none.db"), HasSubstr("does not exist"));
}

TEST_F(CacheCommand, ExportNeverWritesOverTuningsThatItLacks) {
  tune();
  result_of("cache export t.json");
  result_of("cache import t.json --cache other.db");
  const std::string text = folder.read("t.json");
  std::string bytes = folder.read("other.db");
  EXPECT_THAT(failure(1, "cache export other.db"), HasSubstr("other.db, which is not an export"));
  EXPECT_TRUE(folder.read("other.db") == bytes);

  folder.write("other.db", bytes.replace(bytes.find("in_memory"), 2, "on"));
  EXPECT_THAT(failure(1, "cache export t.json --cache other.db"), HasSubstr("1 damaged tuning"));
  EXPECT_EQ(folder.read("t.json"), text);
  result_of("cache import t.json --cache other.db");
  EXPECT_EQ(result_of("cache export t.json --cache other.db")["exported"], 1);
}

TEST_F(CacheCommand, VerifyFindsDamageAndPruneMendsIt) {
  tune();
  EXPECT_THAT(kiln("cache verify").out, HasSubstr("sound"));
  std::string bytes = aside.read("cache.db");
  aside.write("cache.db", bytes.replace(bytes.find("\177ELF"), 4, "oops"));
  EXPECT_THAT(failure(1, "cache verify"), HasSubstr("1 damaged record of"));
  EXPECT_EQ(result_of("cache prune --limit 2M")["removed_damaged"], 1);
  EXPECT_THAT(kiln("cache list").out,
              HasSubstr("1 tuned schedule, 0 compiled kernels (0 KiB), within a limit of 2 MiB"));
  EXPECT_GT(result_of("cache verify")["records"], 1);
}

TEST_F(CacheCommand, FrozenNeitherTunesNorWritesAndStrictFailsOnAMiss) {
  tune();
  const std::string before = aside.read("cache.db");
  for (const std::string mode : {" --cache-mode frozen", " --cache-mode strict"}) {
    EXPECT_EQ(result_of("tune twice.kiln --threads 1 --budget 1h" + mode)["from_cache"], true);
    EXPECT_THAT(failure(1, "cache prune" + mode), HasSubstr("is frozen"));
  }
  EXPECT_EQ(result_of("bench twice.kiln --threads 1 --cache-mode strict")["compiled"], 0);
  EXPECT_EQ(result_of("tune twice.kiln --threads 2 --budget 1h --cache-mode frozen")["trials"], 0);
  for (const std::string command : {"tune", "bench"}) {
    EXPECT_THAT(failure(1, command + " twice.kiln --threads 2 --cache-mode strict"),
                AllOf(HasSubstr("the strict cache"), HasSubstr("1 thread, not 2")));
  }
  EXPECT_TRUE(aside.read("cache.db") == before);
}

TEST_F(CacheCommand, EightProcessesStartOnAMissingCache) {
  const testing::Outcome all = shell(
      "for n in 1 2 3 4 5 6 7 8; do"
      " (kiln tune twice.kiln --size N=$n --budget 50ms >/dev/null && echo done) & done; wait");
  EXPECT_EQ(std::ranges::count(all.out, '\n'), 8);
  EXPECT_EQ(all.err, "");
  EXPECT_THAT(kiln("cache list").out, HasSubstr("8 tuned schedules"));
}

TEST_F(CacheCommand, WrongUsageExitsWithTwo) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"cache clean", "list, show, verify, prune, export or import"},
      {"cache show", "needs a file"},
      {"cache list all", "takes no 'all'"},
      {"cache list --limit 1G", "only cache prune takes --limit"},
      {"cache prune --size N=1", "only cache show"},
      {"cache prune --limit 5", "such as 500M"},
      {"bench twice.kiln --cache-mode cold", "read-write, frozen, strict or off"}};
  for (const auto& [arguments, message] : cases) {
    EXPECT_THAT(failure(2, arguments), HasSubstr(message));
  }
}

}  // namespace
}  // namespace kiln
