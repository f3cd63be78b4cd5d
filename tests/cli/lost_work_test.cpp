// No command loses a file or a tuning that it was not asked to.
#include <gmock/gmock.h>
#include <kiln/io.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <thread>

#include "cache/upkeep.h"
#include "tests/common/command_line.h"

namespace kiln {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

constexpr std::string_view kTwice = R"(size N = 900
input x: f32[N]
index i < N
y(i) = 2 * x(i)
output y
)";

class LostWork : public testing::CommandLineTest {
 protected:
  LostWork() {
    folder.write("p.kiln", kTwice);
    save_array(folder.path("x.npy"), std::vector<float>(900, 1));
  }

  void tune(const std::string& options = "") const {
    result_of("tune p.kiln --budget 50ms " + options);
  }
};

TEST_F(LostWork, NoCommandReplacesAFileOfAnotherKind) {
  tune("--cache c.db");
  folder.write("package.json", R"({"name": "mine"})");
  folder.write("index.html", "<!doctype html><title>Mine</title>");
  for (const std::string command : {"cache export ", "explain p.kiln --no-measure --html ",
                                    "run p.kiln --in x=x.npy --out y="}) {
    for (const std::string name : {"p.kiln", "c.db", "c.db-wal", "package.json", "index.html"}) {
      const std::string before = name == "c.db-wal" ? "" : folder.read(name);
      EXPECT_THAT(failure(1, command + name + " --cache c.db"), HasSubstr("will not replace"));
      EXPECT_TRUE(name == "c.db-wal" || folder.read(name) == before) << command << name;
    }
    result_of(command + "own --cache c.db");
    result_of(command + "own --cache c.db");
    std::filesystem::remove(folder.path("own"));
  }
  EXPECT_THAT(failure(1, "run p.kiln --in x=x.npy --out y=new.npy --cache ./new.npy"),
              HasSubstr("the cache itself"));
}

TEST_F(LostWork, AnExportKeepsTheTuningsOfAnEarlierOne) {
  tune();
  result_of("cache export t.json");
  const std::string text = folder.read("t.json");
  result_of("bench p.kiln --cache other.db");
  EXPECT_THAT(failure(1, "cache export t.json --cache other.db"), HasSubstr("has 1 tuning that"));
  tune("--size N=5 --cache other.db");
  EXPECT_THAT(failure(1, "cache export t.json --cache other.db"), HasSubstr("has 1 tuning that"));
  EXPECT_EQ(folder.read("t.json"), text);

  json longer = json::parse(text);
  longer["tunings"][0]["search_s"] = 3600;
  longer["tunings"][0]["schedule"] = {"kiln schedule 1"};
  folder.write("longer.json", longer.dump());
  EXPECT_THAT(failure(1, "cache export longer.json"), HasSubstr("from a shorter search"));
  EXPECT_EQ(result_of("cache export longer.json --replace")["exported"], 1);

  result_of("cache import t.json --cache other.db");
  EXPECT_EQ(result_of("cache export t.json --cache other.db")["exported"], 2);
}

TEST_F(LostWork, TheWinnerIsUsedWhenTheCacheCannotKeepIt) {
  for (const std::string cache : {" --cache-mode off", " --cache p.kiln/cache.db"}) {
    for (const std::string command : {"run p.kiln --in x=x.npy --out y=y.npy", "export p.kiln"}) {
      EXPECT_EQ(json::parse(kiln(command + " --tune 50ms --json" + cache).out)["schedule"],
                "tuned");
    }
  }
}

TEST_F(LostWork, ASignalKeepsTheWinnerAndThenEndsTheProcess) {
  folder.write("product.kiln", R"(input x: f32[900]
index i < 900, j < 900, k < 64
y(i, j) = sum(k, x(i) * x(k) * x(j))
output y
)");
  const std::vector<std::pair<int, std::string>> cases = {
      {SIGTERM, "tune product.kiln p.kiln --budget 1h"},
      {SIGHUP, "run product.kiln --in x=x.npy --out y=y.npy --tune 1h"},
      {SIGINT, "export product.kiln --tune 1h"}};
  for (const auto& [number, command] : cases) {
    const cache::Store store(aside.path(std::to_string(number)));
    const std::string before = folder.listing();
    const pid_t child = start(command + " --cache " + store.path(), "");
    int status = 0;
    while (cache::contents_of(store).tunings.empty()) {
      ASSERT_EQ(waitpid(child, &status, WNOHANG), 0) << command;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    // As `timeout` sends it.
    kill(child, number);
    kill(-child, number);
    waitpid(child, &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == number) << command;
    ASSERT_EQ(cache::contents_of(store).tunings.size(), 1);
    EXPECT_GT(cache::contents_of(store).tunings[0].search_seconds, 0);
    EXPECT_EQ(folder.listing(), before);
  }
}

TEST_F(LostWork, ALineEndInAFileNameDoesNotReachThePrintedSchedule) {
  folder.write("a\nb\rc.kiln", kTwice);
  folder.write("winner.txt", kiln("tune a*c.kiln --budget 50ms").out);
  EXPECT_THAT(folder.read("winner.txt"), ::testing::StartsWith("# a\\x0ab\\x0dc.kiln ("));
  EXPECT_EQ(result_of("explain p.kiln --no-measure --schedule winner.txt")["schedule"], "given");
}

TEST_F(LostWork, AFastMathTuningIsKeptApartAndNamedSo) {
  tune("--fast-math");
  EXPECT_EQ(result_of("cache list")["fast_math"], true);
  EXPECT_THAT(kiln("cache list").out, HasSubstr(", with fast_math\n"));
  EXPECT_THAT(result_of("cache show p.kiln")["why_untuned"].get<std::string>(),
              ::testing::EndsWith("is for fast_math, not strict rounding"));
  EXPECT_EQ(result_of("explain p.kiln --no-measure --fast-math")["fast_math"], true);
  EXPECT_THAT(kiln("explain p.kiln --no-measure --fast-math").out,
              HasSubstr("Rounding: fast_math"));
  result_of("cache export t.json");
  result_of("cache import t.json --cache new.db");
  EXPECT_EQ(result_of("cache show p.kiln --fast-math --cache new.db")["schedule"], "tuned");
  EXPECT_EQ(result_of("cache show p.kiln --cache new.db")["schedule"], "default");
  tune();
  EXPECT_THAT(kiln("cache list").out, HasSubstr("2 tuned schedules"));
}

}  // namespace
}  // namespace kiln
