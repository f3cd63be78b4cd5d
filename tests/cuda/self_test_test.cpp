// The self-test that guards TMA and wgmma, on simulated GPUs that are sound and that are not.
#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/file.h>

#include <cstdlib>
#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>
#include <sstream>

#include "jit/self_test/verdicts.h"
#include "runtime/cuda/gpu.h"
#include "support/files.h"
#include "tests/common/command_line.h"
#include "tests/cuda/support.h"

namespace kiln::cuda {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::Outcome;

constexpr const char* kProduct = R"(input A: f16[64, 64]
index i < 64, j < 64, k < 64
C(i, j) = sum(k, A(i, k) * A(k, j))
output C
)";
constexpr const char* kOnWgmma = "C.tile(k, 64)";

const std::string kWrong = "KILN_SIMULATOR_DEFECT=wrong";
// The self-test's mma.sync kernels count as hung, but kProduct is short enough.
const std::string kUntestable = "KILN_SIMULATOR_LIMIT=12000";
const std::string kStrict = "--cache-mode strict";

int count_of(std::string_view word, const std::string& text) {
  int count = 0;
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos; ++at) ++count;
  return count;
}

// Each row is its own number, so that a misread row shows.
Array rows() {
  Floats values;
  for (int row = 0; row < 64; ++row) values.insert(values.end(), 64, static_cast<float>(row));
  return Array::copy_of({values, {64, 64}}, f16);
}

bool is_their_square(std::span<const float> product) {
  for (int n = 0; n < 64 * 64; ++n) {
    const int expected = n / 64 * (63 * 64 / 2);
    if (product[n] != static_cast<float>(expected)) return false;
  }
  return true;
}

class HopperSelfTest : public testing::CommandLineTest {
 protected:
  void SetUp() override {
    if (!is_simulated() || !jit::has_self_test(kGpu)) GTEST_SKIP() << "no simulated sm_90";
    unsetenv("KILN_WGMMA");
    folder.write("product.kiln", kProduct);
    folder.write("schedule", kOnWgmma);
    folder.write("sum.kiln", "input A: f16[64, 64]\nindex i < 64\nC(i) = A(i, 0) + 1\noutput C");
    save_array(folder.path("a.npy"), rows());
  }

  Outcome run(const std::string& program, const std::string& settings, const std::string& options) {
    return shell(fmt::format("{} kiln run {} --device cuda --in A=a.npy --out C=c.npy {}", settings,
                             program, options));
  }

  // Expects the right answer, by wgmma or not. Returns standard error.
  std::string multiply(bool by_wgmma, const std::string& settings = "",
                       const std::string& options = "") {
    folder.write("counters", "");
    const Outcome outcome = run("product.kiln --schedule schedule",
                                "KILN_SIMULATOR_COUNTERS=counters " + settings, options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const Array product = load_array(folder.path("c.npy"));
    EXPECT_TRUE(is_their_square(product.values<float>()));
    std::istringstream launches(folder.read("counters"));
    std::string last;
    for (std::string line; std::getline(launches, line);) last = line;
    EXPECT_EQ(nlohmann::json::parse(last).at("wgmma_operations") > 0, by_wgmma);
    return outcome.err;
  }

  std::string verdict() {
    const std::string out = kiln("devices --json").out;
    return nlohmann::json::parse(out.substr(out.find('\n'))).at("self_test");
  }
};

TEST_F(HopperSelfTest, RunsOnceAmongProcessesAndOnlyForCodeThatUsesWgmma) {
  EXPECT_EQ(run("sum.kiln", "", "").status, 0);
  // It asks for wgmma, but its rows are not a multiple of 16 bytes apart.
  folder.write("odd.kiln",
               "input A: f16[68, 68]\nindex i < 64, j < 64, k < 64\n"
               "C(i, j) = sum(k, A(i, k) * A(k, j))\noutput C");
  EXPECT_EQ(kiln("explain odd.kiln --schedule schedule --device cuda --no-measure").status, 0);
  EXPECT_EQ(verdict(), "untested");

  const std::string one =
      "KILN_LOG=1 kiln run product.kiln --schedule schedule --device cuda --in A=a.npy --out C=";
  const Outcome both = shell("(" + one + "first.npy & " + one + "second.npy; wait)");
  for (const char* file : {"first.npy", "second.npy"}) {
    const Array product = load_array(folder.path(file));
    EXPECT_TRUE(is_their_square(product.values<float>()));
  }
  EXPECT_EQ(count_of("self-test", both.err), 1) << both.err;
  EXPECT_THAT(both.err, Not(HasSubstr("warning")));
  EXPECT_EQ(verdict(), "passed");
  EXPECT_FALSE(std::filesystem::exists(aside.path("cache.db-self-test")));

  EXPECT_THAT(multiply(true, "KILN_LOG=1", kStrict), Not(HasSubstr("self-test")));
  EXPECT_THAT(kiln("cache list").out, HasSubstr("2 compiled kernels"));
  EXPECT_EQ(kiln("cache verify").status, 0);
}

TEST_F(HopperSelfTest, AWrongAnswerGivesOneWarningAndMmaSyncUntilItPasses) {
  EXPECT_EQ(run("sum.kiln", kWrong, "").status, 0);
  const std::string warning = multiply(false, kWrong);
  EXPECT_THAT(warning, AllOf(HasSubstr("failed their self-test"), HasSubstr("by mma.sync")));
  EXPECT_EQ(count_of("\n", warning), 1);
  EXPECT_EQ(verdict(), "failed");

  // Code from before the verdict and from after it is all there.
  EXPECT_EQ(multiply(false, kWrong, kStrict), "");
  EXPECT_EQ(run("sum.kiln", kWrong, kStrict).status, 0);

  const std::string program = " product.kiln --schedule schedule --device cuda";
  const Outcome tuned = shell(kWrong + " kiln tune --budget 2s --json" + program);
  EXPECT_EQ(nlohmann::json::parse(tuned.out).at("faults"), 0) << tuned.err;
  EXPECT_EQ(multiply(false, kWrong), "");
  EXPECT_THAT(kiln("explain --no-measure" + program).out, Not(HasSubstr("wgmma.mma_async")));

  EXPECT_EQ(kiln("export --cache-mode frozen --target sm_90" + program).status, 0);
  EXPECT_THAT(folder.read("product.cu"), HasSubstr("wgmma.mma_async"));
  EXPECT_EQ(multiply(true, "KILN_WGMMA=1"), "");
  // That left wgmma code in the cache.
  EXPECT_EQ(multiply(false, kWrong), "");

  EXPECT_EQ(kiln("devices --self-test").status, 0);
  EXPECT_EQ(multiply(true), "");
}

TEST_F(HopperSelfTest, AFaultFailsItBeforeASearch) {
  const Outcome tuned = shell(
      "KILN_SIMULATOR_DEFECT=fault kiln tune product.kiln --schedule schedule --device cuda "
      "--budget 2s --json");
  EXPECT_EQ(nlohmann::json::parse(tuned.out).at("faults"), 0);
  EXPECT_THAT(tuned.err, HasSubstr("ILLEGAL_INSTRUCTION"));
  EXPECT_EQ(count_of("warning", tuned.err), 1) << tuned.err;
  EXPECT_EQ(verdict(), "failed");
}

TEST_F(HopperSelfTest, AHangFailsIt) {
  const Outcome outcome = shell("KILN_SIMULATOR_DEFECT=hang kiln devices --self-test");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("failed (a kernel did not finish in"));
  EXPECT_EQ(multiply(false, "KILN_SIMULATOR_DEFECT=hang"), "");
}

TEST_F(HopperSelfTest, ATestThatCannotRunIsNotStored) {
  EXPECT_THAT(multiply(false, kUntestable), HasSubstr("could not run"));
  EXPECT_EQ(verdict(), "untested");
  EXPECT_EQ(multiply(false, "", kStrict), "");

  const Descriptor holder(open(folder.write("lock.0", "").c_str(), O_RDWR | O_CLOEXEC));
  ASSERT_EQ(flock(holder.get(), LOCK_EX), 0);
  const Outcome outcome = shell("KILN_SIMULATOR_EXCLUSIVE=lock kiln devices --self-test");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("inconclusive"), HasSubstr("exclusive-process")));
  EXPECT_EQ(verdict(), "untested");
}

TEST_F(HopperSelfTest, AStrictCacheWithNoVerdictIsRefusedOnlyByAFailure) {
  EXPECT_EQ(multiply(true, "KILN_WGMMA=1"), "");
  const std::string before = aside.read("cache.db");
  EXPECT_THAT(multiply(true, kUntestable, kStrict), HasSubstr("could not run"));
  const Outcome refused = run("product.kiln --schedule schedule", kWrong, kStrict);
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("is for a GPU that may use TMA and wgmma"));
  EXPECT_EQ(aside.read("cache.db"), before);
}

TEST_F(HopperSelfTest, TheSettingLeavesWgmmaOutWithNoTest) {
  EXPECT_EQ(multiply(false, "KILN_WGMMA=0"), "");
  EXPECT_EQ(verdict(), "untested");
  EXPECT_EQ(
      shell("KILN_WGMMA=0 kiln export product.kiln --schedule schedule --target sm_90").status, 0);
  EXPECT_THAT(folder.read("product.cu"), Not(HasSubstr("wgmma")));
  EXPECT_THAT(run("product.kiln", "KILN_WGMMA=no", "").err, HasSubstr("KILN_WGMMA is 'no'"));
}

// Exits with 0 if the answers are right and the capture has survived.
void compile_in_threads_during_a_capture() {
  // This process has started its driver, so only the worker's is faulty.
  setenv("KILN_SIMULATOR_DEFECT", "wrong", 1);
  const auto stream = make_stream();
  const auto in_scope = [](const auto& function, auto... arguments) {
    const Scope scope(0);
    function(arguments...);
  };
  in_scope(DriverFunction<Stream, int>("cuStreamBeginCapture_v2"), stream.get(), 0);
  const auto make = [] {
    return compile(parse(kProduct), kGpu,
                   {.schedule = parse_schedule(kOnWgmma), .cache = {.mode = CacheMode::off}});
  };
  std::future<Kernel> other = std::async(std::launch::async, make);
  const std::vector<Kernel> kernels = {make(), other.get()};
  GraphHandle graph = nullptr;
  in_scope(DriverFunction<Stream, GraphHandle*>("cuStreamEndCapture"), stream.get(), &graph);

  for (const Kernel& kernel : kernels) {
    DeviceArray product(kGpu, f32, {64, 64});
    kernel({DeviceArray::copy_of(rows(), kGpu)}, {product});
    if (!is_their_square(here(product)) || take_counters().value().wgmma_operations != 0) _exit(1);
  }
  _exit(0);
}

// A process keeps its verdict, so this needs a new one.
TEST(HopperSelfTestDeathTest, RunsOnceAmongThreadsWithNoCacheAndSparesACapture) {
  if (!is_simulated() || !jit::has_self_test(kGpu)) GTEST_SKIP() << "no simulated sm_90";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto warns_once = [](const std::string& err) { return count_of("warning", err) == 1; };
  EXPECT_EXIT(compile_in_threads_during_a_capture(), ::testing::ExitedWithCode(0),
              ::testing::Matcher<const std::string&>(::testing::Truly(warns_once)));
}

}  // namespace
}  // namespace kiln::cuda
