// Compiling, tuning and explaining for CUDA, from the API and from the command line.
#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/kiln.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "jit/compile.h"
#include "tests/common/layered_program.h"
#include "tests/common/scratch.h"
#include "tests/cuda/support.h"

namespace kiln {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Floats = std::vector<float>;

constexpr Device kGpu = Device::cuda();

constexpr std::string_view kMatmul = R"(size M = 48, K = 32, N = 64
input A: f32[M, K]
input B: f32[K, N]
index i < M, j < N, k < K
C(i, j) = sum(k, A(i, k) * B(k, j))
output C
)";

const std::string kRun = "run matmul.kiln --in A=a.npy --in B=b.npy --out C=c.npy";

// Each hides every GPU: the first from NVIDIA's driver, and the second from the simulated one.
const std::string kNoGpu = "CUDA_VISIBLE_DEVICES=-1 KILN_SIMULATOR_ARCH=none";

std::string beside_tests(const char* name) {
  return std::filesystem::canonical("/proc/self/exe").replace_filename(name);
}

// The GPU kit moves this program, so it finds kiln beside itself, unlike CommandLineTest.
class Commands : public ::testing::Test {
 protected:
  Commands() {
    folder.write("matmul.kiln", kMatmul);
    save_array(folder.path("a.npy"), Buffer(Floats(15, 2), {3, 5}));
    save_array(folder.path("b.npy"), Buffer(Floats(35, 3), {5, 7}));
  }

  // Returns the exit status.
  int kiln(const std::string& arguments, const std::string& environment = "") {
    const int status =
        std::system(fmt::format("cd '{}' && KILN_CACHE=cache.db {} '{}' {} >out 2>err",
                                folder.path(), environment, beside_tests("../bin/kiln"), arguments)
                        .c_str());
    out = folder.read("out");
    err = folder.read("err");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  json result_of(const std::string& arguments, const std::string& environment = "") {
    EXPECT_EQ(kiln(arguments + " --json", environment), 0);
    EXPECT_EQ(err, "");
    return json::parse(out);
  }

  [[nodiscard]] Floats product() const {
    const Array array = load_array(folder.path("c.npy"));
    return {array.values<float>().begin(), array.values<float>().end()};
  }

  testing::ScratchFolder folder;
  const CacheOptions cache = {.path = folder.path("cache.db")};
  std::string out;
  std::string err;
};

TEST_F(Commands, WhatIsMissingIsNamedAndTheCpuStillWorks) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {kNoGpu, "NVIDIA's driver finds no GPU"},
      {"LD_LIBRARY_PATH='" + beside_tests("stub") + "'", "is the toolkit's stub"},
      {"KILN_NVRTC=./absent.so", "NVRTC, cannot be loaded (tried ./absent.so)"}};
  for (const auto& [environment, reason] : cases) {
    for (const std::string& command : {kRun, std::string("tune matmul.kiln")}) {
      EXPECT_EQ(kiln(command + " --device cuda", environment), 1);
      EXPECT_THAT(err, AllOf(HasSubstr("cannot be used"), HasSubstr(reason)));
      EXPECT_EQ(std::ranges::count(err, '\n'), 1) << err;
    }
    EXPECT_EQ(kiln("devices", environment), 0);
    EXPECT_THAT(out, AllOf(HasSubstr("cpu "), HasSubstr(reason)));
    EXPECT_EQ(kiln(kRun, environment), 0) << err;
  }
}

TEST_F(Commands, DevicesListsTheGpu) {
  ASSERT_EQ(kiln("devices --json"), 0);
  const std::size_t second = out.find('\n') + 1;
  EXPECT_EQ(json::parse(out.substr(0, second))["device"], "cpu");
  const json gpu = json::parse(out.substr(second, out.find('\n', second) - second));
  EXPECT_EQ(gpu["device"], "cuda:0");
  EXPECT_THAT(gpu["target"].get<std::string>(), HasSubstr("sm_"));
  EXPECT_GE(gpu["shared_bytes"], 64 * 1024);
  EXPECT_EQ(kiln("devices all"), 2);
}

TEST_F(Commands, ASecondRunCompilesNothing) {
  for (const int compiled : {1, 0}) {
    EXPECT_EQ(result_of(kRun + " --device cuda")["compiled"], compiled);
    EXPECT_EQ(product(), Floats(21, 30));
  }
  EXPECT_EQ(result_of(kRun + " --device cuda --tf32")["compiled"], 1);
  EXPECT_EQ(result_of(kRun + " --target sm_75")["compiled"], 1);
  EXPECT_EQ(product(), Floats(21, 30));
}

TEST_F(Commands, ARunThatFaultsWritesNoFile) {
  folder.write("pick.kiln",
               "input X: f32[3, 5]\ninput at: i32[2]\nindex i < 2\nY(i) = X(0, at(i))\noutput Y\n");
  save_array(folder.path("at.npy"), std::vector<std::int32_t>{4, 5});
  EXPECT_EQ(kiln("run pick.kiln --in X=a.npy --in at=at.npy --out Y=y.npy --device cuda"), 1);
  EXPECT_THAT(err, HasSubstr("outside X, of shape [3, 5]"));
  EXPECT_FALSE(std::filesystem::exists(folder.path("y.npy")));
}

TEST_F(Commands, AWinnerBelongsToItsChipAndItsPrecision) {
  const json tuned = result_of("tune matmul.kiln --device cuda --budget 1s");
  EXPECT_EQ(tuned["faults"], 0);
  EXPECT_GT(tuned["best_s"], 0);

  const json timed = result_of("bench matmul.kiln --device cuda");
  EXPECT_EQ(timed["schedule"], "tuned");
  EXPECT_EQ(timed["compiled"], 0);
  const json record = result_of("cache list");
  EXPECT_EQ(record["device"], "cuda");
  EXPECT_THAT(record["chip"].get<std::string>(), HasSubstr(" sm_"));
  for (const char* other : {"--device cpu", "--device cuda --tf32"}) {
    EXPECT_EQ(result_of(std::string("explain matmul.kiln ") + other)["schedule"], "default");
  }
}

TEST_F(Commands, AnExclusiveGpuIsTunedUnlessAnotherProcessHasIt) {
  if (!cuda::is_simulated()) GTEST_SKIP() << "only an administrator can set a real GPU's mode";
  const std::string exclusive = "KILN_SIMULATOR_EXCLUSIVE=lock";
  const std::string tune = "tune matmul.kiln --device cuda --budget 1s";

  const int holder = open(folder.write("lock.0", "").c_str(), O_RDWR | O_CLOEXEC);
  ASSERT_EQ(flock(holder, LOCK_EX), 0);
  for (const std::string& command : {tune, kRun + " --device cuda"}) {
    EXPECT_EQ(kiln(command, exclusive), 1);
    EXPECT_THAT(err, AllOf(HasSubstr("exclusive-process mode"), HasSubstr("'kiln tune'")));
  }
  EXPECT_EQ(result_of("explain matmul.kiln --target sm_75", exclusive)["schedule"], "default");
  close(holder);

  EXPECT_EQ(result_of(tune, exclusive)["faults"], 0);
  EXPECT_EQ(result_of("bench matmul.kiln --device cuda", exclusive)["schedule"], "tuned");
}

TEST_F(Commands, ExplainNeedsNoGpu) {
  const json found = result_of("explain matmul.kiln --target sm_90 --asm", kNoGpu);
  EXPECT_THAT(found["source"].get<std::string>(), HasSubstr("__global__"));
  EXPECT_THAT(found["asm"].get<std::string>(), HasSubstr(".target sm_90"));
  EXPECT_GT(found["kernels"].at(0)["registers"], 0);
  EXPECT_EQ(found["kernels"].at(0)["spill_bytes"], 0);

  EXPECT_EQ(kiln("explain matmul.kiln --target sm_120", kNoGpu), 0);
  EXPECT_THAT(out, AllOf(HasSubstr("registers"), HasSubstr("spilled bytes"),
                         HasSubstr("shared bytes"), HasSubstr("__global__")));
  EXPECT_EQ(kiln(kRun + " --target sm_90", kNoGpu), 1);
  EXPECT_THAT(err, HasSubstr("finds no GPU"));
}

TEST_F(Commands, ATargetMustSuitItsDevice) {
  EXPECT_EQ(kiln("explain matmul.kiln --target sm_11"), 2);
  EXPECT_THAT(err, HasSubstr("those are host, sm_75, sm_80"));
  EXPECT_EQ(kiln("explain matmul.kiln --target sm_90 --device cpu"), 1);
  EXPECT_THAT(err, HasSubstr("sm_90 is a target for CUDA, but the device is the cpu"));
  EXPECT_EQ(kiln("explain matmul.kiln --target avx2 --device cuda"), 1);
  EXPECT_THAT(err, HasSubstr("'avx2' is not a target for CUDA"));
  EXPECT_EQ(kiln("explain matmul.kiln --target sm_90 --llvm"), 2);
}

TEST_F(Commands, ALargeProgramIsTunedByParts) {
  const Program program = parse(testing::layered_program());
  const Sizes sizes = {{"T", 8}};
  const auto until_one_more = [](const TuneProgress& at) {
    return at.trials <= std::ssize(at.parts);
  };
  const TuneResult best = tune(program, kGpu,
                               {.sizes = sizes,
                                .budget = std::chrono::minutes(10),
                                .cache = cache,
                                .progress = until_one_more});
  EXPECT_GT(best.parts.size(), 1);
  EXPECT_THAT(best.faults, IsEmpty());

  const Kernel kernel = compile(program, kGpu, {.sizes = sizes, .cache = cache});
  EXPECT_EQ(kernel.origin(), ScheduleOrigin::tuned);
  EXPECT_TRUE(kernel.from_cache());
  EXPECT_EQ(kernel.schedule(), best.schedule);
}

TEST_F(Commands, TuningAllowsForTf32AndTakesExamplesOnTheGpu) {
  const Program program = parse(kMatmul);
  // TF32 rounds this to 1.
  const DeviceArray a =
      DeviceArray::copy_of({Floats(std::size_t{128} * 64, 1.0002F), {128, 64}}, kGpu);
  const DeviceArray b = DeviceArray::copy_of({Floats(std::size_t{64} * 64, 1), {64, 64}}, kGpu);
  const Sizes sizes = {{"M", 128}, {"K", 64}, {"N", 64}};
  const TuneResult best = tune(program, kGpu,
                               {.sizes = sizes,
                                .budget = std::chrono::minutes(10),
                                .cache = cache,
                                .tf32 = true,
                                .inputs = {a, b},
                                .progress = [](const TuneProgress& at) { return at.trials < 3; }});
  EXPECT_EQ(best.trials, 3);
  EXPECT_THAT(best.faults, IsEmpty());

  const std::int64_t compiles = jit::compile_count();
  const Kernel rounding = compile(program, kGpu, {.sizes = sizes, .cache = cache, .tf32 = true});
  EXPECT_EQ(rounding.origin(), ScheduleOrigin::tuned);
  EXPECT_EQ(jit::compile_count(), compiles);

  DeviceArray c(kGpu, f32, {128, 64});
  Floats result(c.element_count());
  compile(program, kGpu, {.sizes = sizes, .cache = cache})({a, b}, {c});
  copy(c, {result, c.shape()});
  EXPECT_THAT(result, Each(::testing::FloatNear(64.0128F, 1e-3F)));
}

}  // namespace
}  // namespace kiln
