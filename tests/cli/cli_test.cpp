// The command line, run as a user runs it.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <kiln/io.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/files.h"
#include "tests/common/command_line.h"

namespace kiln {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::Outcome;
using ::testing::StartsWith;
using Floats = std::vector<float>;

constexpr std::string_view kMatmul = R"(size M = 48, K = 32, N = 64
input A: f32[M, K]
input B: f32[K, N]
index i < M, j < N, k < K
C(i, j) = sum(k, A(i, k) * B(k, j))
output C
)";

const std::string kRunMatmul = "run matmul.kiln --in A=a.npy --in B=b.npy --out C=c.npy";

class Cli : public testing::CommandLineTest {
 protected:
  Cli() {
    folder.write("matmul.kiln", kMatmul);
    save_operands(3, 5, 7);
  }

  // Every element of their product is 6 k.
  void save_operands(int m, int k, int n) const {
    save("a.npy", Buffer(Floats(std::size_t{1} * m * k, 2), {m, k}));
    save("b.npy", Buffer(Floats(std::size_t{1} * k * n, 3), {k, n}));
  }

  void save(const char* name, const Buffer& array) const { save_array(folder.path(name), array); }

  Floats load(const char* name) const {
    const Array array = load_array(folder.path(name), {.type = f32});
    return {array.values<float>().begin(), array.values<float>().end()};
  }
};

TEST_F(Cli, HelpDescribesEachCommand) {
  const Outcome overview = kiln("--help");
  EXPECT_EQ(overview.status, 0);
  for (const std::string command : {"run", "tune", "bench", "explain", "cache"}) {
    EXPECT_THAT(overview.out, HasSubstr("  " + command + " "));
    const Outcome help = kiln(command + " --help");
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, AllOf(StartsWith("Usage: kiln " + command), HasSubstr("--threads N")));
  }
  EXPECT_THAT(kiln("--version").out, StartsWith("kiln 0."));
}

TEST_F(Cli, WrongUsageExitsWithTwo) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "a command is needed"},
      {"bake", "no command 'bake'"},
      {"run", "needs a program's file"},
      {"bench a.kiln b.kiln", "one program's file"},
      {"cache", "list"},
      {"bench matmul.kiln --budget 1s", "--budget"},
      {"bench matmul.kiln --thread 1", "--thread"},
      {"bench matmul.kiln --threads", "--threads"},
      {"bench matmul.kiln --threads 0", "--threads takes a number from 1"},
      {"bench matmul.kiln --threads 2x", "not '2x'"},
      {"bench matmul.kiln --size M", "NAME=N"},
      {"bench matmul.kiln --size M=-1", "not 'M=-1'"},
      {"bench matmul.kiln --size M=1e3", "not 'M=1e3'"},
      {"bench matmul.kiln --size M=1 --size M=2", "gives M twice"},
      {"bench matmul.kiln --device gpu", "cpu, cuda or cuda:N"},
      {"bench matmul.kiln --target mmx", "avx512"},
      {"bench matmul.kiln --cache ''", "--cache"},
      {"tune matmul.kiln --budget soon", "such as 500ms"},
      {"tune matmul.kiln --budget 0s", "above 0"},
      {"tune matmul.kiln --budget nan", "not 'nan'"},
      {"run matmul.kiln --in a.npy", "NAME=PATH"}};
  for (const auto& [arguments, message] : cases) {
    EXPECT_THAT(failure(2, arguments), HasSubstr(message));
  }
}

TEST_F(Cli, MistakesInProgramsAndInputsExitWithOne) {
  folder.write("bad.kiln", "index i < 4\ny(i) = z(i)\noutput y\n");
  EXPECT_THAT(failure(1, "run bad.kiln --out y=y.npy"), StartsWith("bad.kiln:2:8: "));

  const std::string inputs = "run matmul.kiln --in A=a.npy --in B=b.npy";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"bench none.kiln", "kiln: cannot read none.kiln"},
      {"bench matmul.kiln --size Q=1", "'Q'"},
      {"tune matmul.kiln --size Q=1", "'Q'"},
      {"bench matmul.kiln --device cuda:99", "cuda:99 cannot be used"},
      {"bench matmul.kiln --schedule bad.kiln", "bad.kiln:1:"},
      {"run matmul.kiln --in A=a.npy --out C=c.npy", "input B has no file"},
      {"run matmul.kiln --in A=a.npy --in B=a.npy --out C=c.npy", "size K is 5"},
      {"run matmul.kiln --in A=a.npy --in B=bad.kiln --out C=c.npy", "input B: bad.kiln is not"},
      {kRunMatmul + " --in X=a.npy", "no input called 'X'; it has A, B"},
      {kRunMatmul + " --size M=4", "size M is 3"},
      {inputs, "no output would be written"},
      {inputs + " --out D=c.npy", "no output called 'D'"},
      {inputs + " --out C=no/c.npy", "cannot write no/c.npy"}};
  for (const auto& [arguments, message] : cases) {
    EXPECT_THAT(failure(1, arguments), HasSubstr(message));
  }
}

TEST_F(Cli, OneCachedKernelServesEveryShape) {
  const json first = result_of(kRunMatmul);
  EXPECT_EQ(first["schedule"], "default");
  EXPECT_EQ(first["compiled"], 1);
  EXPECT_EQ(first["sizes"], json({{"M", 3}, {"K", 5}, {"N", 7}}));
  EXPECT_EQ(load("c.npy"), Floats(21, 30));

  save_operands(20, 9, 33);
  EXPECT_EQ(result_of(kRunMatmul)["compiled"], 0);
  EXPECT_EQ(load("c.npy"), Floats(660, 54));
}

TEST_F(Cli, OnlyTheRunThatCompilesAKernelCompilesAVariant) {
  save_operands(48, 32, 64);
  EXPECT_EQ(result_of(kRunMatmul)["compiled"], 2);
  EXPECT_EQ(result_of("bench matmul.kiln --dynamic M --dynamic K --dynamic N")["compiled"], 0);
  save_operands(300, 33, 65);
  EXPECT_EQ(result_of(kRunMatmul)["compiled"], 0);
  EXPECT_THAT(load("c.npy"), Each(198));
}

TEST_F(Cli, ADynamicSizeIsTunedTimedAndExplainedAsItsVariant) {
  EXPECT_GE(result_of("tune matmul.kiln --dynamic M --budget 300ms")["trials"], 1);
  const json bench = result_of("bench matmul.kiln --dynamic M");
  EXPECT_EQ(bench["schedule"], "tuned");
  EXPECT_EQ(bench["compiled"], 0);
  EXPECT_THAT(result_of("explain matmul.kiln --dynamic M --loops --no-measure")["loops"].dump(),
              HasSubstr("min(M, 64)"));
  EXPECT_THAT(failure(1, "bench matmul.kiln --dynamic Q"), HasSubstr("no size called 'Q'"));
}

TEST_F(Cli, ASecondProcessNeitherTunesNorCompiles) {
  const json tuned = result_of("tune matmul.kiln --budget 500ms");
  EXPECT_GE(tuned["trials"], 1);
  EXPECT_GT(tuned["best_s"], 0);
  EXPECT_LE(tuned["best_s"], tuned["default_s"]);

  save_operands(48, 32, 64);
  for (const std::string& command : {kRunMatmul, kRunMatmul + " --tune 500ms"}) {
    const json run = result_of(command);
    EXPECT_EQ(run["schedule"], "tuned");
    EXPECT_EQ(run["compiled"], 0);
    EXPECT_THAT(load("c.npy"), Each(192));
  }
  const json bench = result_of("bench matmul.kiln");
  EXPECT_EQ(bench["schedule"], "tuned");
  EXPECT_EQ(bench["compiled"], 0);
  EXPECT_GT(bench["median_s"], 0);

  save_operands(40, 32, 64);
  EXPECT_EQ(result_of(kRunMatmul)["schedule"], "nearest");
  EXPECT_EQ(result_of("cache list")["best_s"], tuned["best_s"]);
  EXPECT_THAT(kiln("cache list").out, AllOf(HasSubstr("1 tuned schedule,"), HasSubstr("M = 48")));
  EXPECT_THAT(kiln("cache list --cache other.db").out, StartsWith("other.db: 0 tuned schedules"));
}

TEST_F(Cli, WhatTunePrintsIsAScheduleFile) {
  folder.write("winner.txt", kiln("tune matmul.kiln --budget 100ms").out);
  EXPECT_EQ(result_of(kRunMatmul + " --schedule winner.txt")["schedule"], "given");
  EXPECT_THAT(load("c.npy"), Each(30));
}

TEST_F(Cli, TunesSeveralProgramsWithTheSizesThatEachHas) {
  folder.write("twice.kiln", "size L\ninput x: f32[L]\nindex i < L\ny(i) = 2 * x(i)\noutput y\n");
  const std::string command = "tune matmul.kiln twice.kiln --budget 100ms --json --size M=8";
  EXPECT_THAT(failure(1, command), HasSubstr("twice.kiln: size L has no value"));

  const std::string lines = kiln(command + " --size L=100").out;
  const std::size_t end = lines.find('\n');
  EXPECT_EQ(json::parse(lines.substr(0, end))["sizes"]["M"], 8);
  EXPECT_EQ(json::parse(lines.substr(end))["sizes"], json({{"L", 100}}));
}

TEST_F(Cli, CtrlCEndsTheSearchAndKeepsTheBest) {
  const Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  ASSERT_TRUE(terminal && unlockpt(terminal.get()) == 0);
  const pid_t child = start("tune matmul.kiln --size M=256 --size N=256 --budget 2m --json",
                            std::string("2>") + ptsname(terminal.get()));
  std::string shown;
  const auto read_until = [&](std::string_view text) {
    char c = 0;
    while (!shown.ends_with(text) && read(terminal.get(), &c, 1) == 1) shown += c;
  };
  read_until(", best ");
  // A terminal signals the whole group, and so the worker too.
  kill(-child, SIGINT);
  read_until("the end of the stream");

  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) << status;
  EXPECT_THAT(shown, AllOf(StartsWith("\r["), Not(HasSubstr("warning"))));
  const json result = json::parse(aside.read("out"));
  EXPECT_EQ(result["faults"], 0);
  EXPECT_EQ(result_of("cache list")["best_s"], result["best_s"]);
}

TEST_F(Cli, AFailedRunLeavesEveryOutputAsItWas) {
  folder.write("pick.kiln", R"(input table: f32[3]
input id: i32[2]
index i < 2
twice(i) = 2 * id(i)
picked(i) = table(id(i))
output twice, picked
)");
  const std::string command = "run pick.kiln --in table=t.npy --in id=id.npy --out twice=old.npy";
  folder.write("old.npy", "old");
  save("t.npy", Floats{10, 11, 12});
  save("id.npy", std::vector{2, 3});
  EXPECT_THAT(failure(1, command + " --out picked=p.npy"), HasSubstr("table"));

  save("id.npy", std::vector{2, 0});
  EXPECT_THAT(failure(1, command + " --out picked=./old.npy"), HasSubstr("would both be written"));
  EXPECT_EQ(shell("ln -s absent.npy link.npy").status, 0);
  EXPECT_THAT(failure(1,
                      "run pick.kiln --in table=t.npy --in id=id.npy --out twice=absent.npy --out "
                      "picked=link.npy"),
              HasSubstr("would both be written"));
  EXPECT_THAT(failure(1, command + " --out picked=."), HasSubstr("Is a directory"));
  EXPECT_EQ(folder.read("old.npy"), "old");

  EXPECT_EQ(kiln(command + " --out picked=p.npy").status, 0);
  EXPECT_THAT(load("old.npy"), ElementsAre(4, 0));
  EXPECT_THAT(load("p.npy"), ElementsAre(12, 10));
}

TEST_F(Cli, StandardOutputIsWrittenWhereItStands) {
  folder.write("log", "earlier\n");
  EXPECT_EQ(
      shell("(kiln run matmul.kiln --in A=a.npy --in B=b.npy --out C=/dev/stdout >>log)").status,
      0);
  EXPECT_THAT(folder.read("log"), StartsWith("earlier\n\x93NUMPY"));
}

TEST_F(Cli, RunsInPlaceOnConvertedInputsWithAGivenSize) {
  folder.write("put.kiln", R"(size R
input const value: f32[]
input x: f32[4]
index r < R
y = scatter(x, {r}, value())
output y in x
)");
  const double value = 0.1;
  save("value.npy", Buffer(&value, {}));
  save("x.npy", std::vector{1, 2, 3, 4});
  const Outcome run =
      kiln("run put.kiln --in value=value.npy --in x=x.npy --out y=y.npy --size R=2");
  EXPECT_EQ(run.err, "kiln: note: value.npy: converting float64 to f32 rounded 1 of 1 values\n");
  EXPECT_THAT(load("y.npy"), ElementsAre(0.1F, 0.1F, 3, 4));
  EXPECT_THAT(load("x.npy"), ElementsAre(1, 2, 3, 4));
}

TEST_F(Cli, ACacheThatCannotBeUsedIsOnlyAWarning) {
  const Outcome run = kiln(kRunMatmul + " --cache matmul.kiln");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.err, "kiln: warning: the cache matmul.kiln is not a file of Kiln's\n");
  EXPECT_THAT(load("c.npy"), Each(30));
  EXPECT_EQ(folder.read("matmul.kiln"), kMatmul);
}

TEST_F(Cli, ExplainShowsTheScheduleAndTheCode) {
  EXPECT_THAT(kiln("explain matmul.kiln --size M=100").out,
              AllOf(HasSubstr("M = 100"), HasSubstr("Workspace"), HasSubstr("kiln schedule 1")));
  const json result = result_of("explain matmul.kiln --target neon --llvm --asm");
  EXPECT_THAT(result["llvm"].get<std::string>(), HasSubstr("@kiln_run"));
  EXPECT_THAT(result["asm"].get<std::string>(), HasSubstr("fmla"));
}

TEST_F(Cli, EverySampleProgramCompiles) {
  int count = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(KILN_SOURCE_DIR "/samples/programs")) {
    EXPECT_TRUE(result_of("explain --no-measure '" + file.path().string() + "'")["workspace_bytes"]
                    .is_number())
        << file;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace kiln
