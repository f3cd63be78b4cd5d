// Machines that differ: where NVRTC lies, and how many GPUs there are.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/nvrtc_search.h"
#include "runtime/cuda/gpu.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"
#include "tests/cuda/support.h"

namespace kiln::cuda {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using testing::thrown;

constexpr Device kSecond = Device::cuda(1);

constexpr std::string_view kGather =
    "input X: f32[3]\ninput at: i32[2]\nindex i < 2\nY(i) = X(at(i))\noutput Y";
constexpr std::string_view kRowSums =
    "input X: f32[8, 64]\nindex i < 8, j < 64\nY(i) = sum(j, X(i, j))\noutput Y";

// An environment variable, for as long as this lives.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  ~Setting() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;

 private:
  const char* name_;
  std::optional<std::string> before_;
};

TuneResult tune_briefly(Device device, const CacheOptions& cache) {
  return tune(parse(kRowSums), device,
              {.budget = std::chrono::minutes(10),
               .cache = cache,
               .progress = [](const TuneProgress& at) { return at.trials < 2; }});
}

TEST(Nvrtc, IsFoundInWheelsAndConda) {
  struct Place {
    const char* variable;
    const char* value;
    std::string folder;
  };
  const std::string site = "lib/python3.12/site-packages/";
  const Setting unnamed("KILN_NVRTC", "");
  for (const auto& [variable, value, folder] :
       {Place{"VIRTUAL_ENV", "", site + "nvidia/cu13/lib"},
        {"CONDA_PREFIX", "", site + "nvidia/cuda_nvrtc/lib"},
        {"CONDA_PREFIX", "", "lib"},
        {"PATH", "bin", "lib/python3/dist-packages/nvidia/cuda_nvrtc/lib"},
        {"HOME", "", ".local/" + site + "nvidia/cu13/lib"},
        {"PYTHONPATH", "target", "target/nvidia/cu13/lib"}}) {
    const testing::ScratchFolder root;
    std::filesystem::create_directories(root.path(value));
    std::filesystem::create_directories(root.path(folder));
    const std::string file = root.write(folder + "/libnvrtc.so.12", "");
    const Setting setting(variable, root.path(value));
    EXPECT_TRUE(std::ranges::any_of(nvrtc_candidates(),
                                    [&](const std::string& candidate) {
                                      std::error_code absent;
                                      return std::filesystem::equivalent(candidate, file, absent);
                                    }))
        << variable << ", " << folder;
  }
}

TEST(Nvrtc, TheWorkerUsesItsParents) {
  ASSERT_TRUE(std::filesystem::exists(nvrtc_file()));
  const Setting misleading("KILN_NVRTC", "./absent.so");
  const TuneResult best = tune_briefly(kGpu, {.mode = CacheMode::off});
  EXPECT_EQ(best.trials, 2);
  EXPECT_TRUE(best.faults.empty());
}

class SecondGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (gpu_count() < 2) GTEST_SKIP() << "this machine has one GPU";
  }
};

TEST_F(SecondGpu, HasItsOwnCodeMemoryStreamsAndFaults) {
  const Kernel first = compile(parse(kGather), kGpu);
  const Kernel second = compile(parse(kGather), kSecond);
  const DeviceArray x = there(Floats{5, 6, 7});
  const DeviceArray at = there<std::int32_t>({2, 0});
  DeviceArray y(kGpu, f32, {2});
  const auto stream = make_stream(1);
  const DeviceArray other_x = DeviceArray::copy_of(x, kSecond);
  const DeviceArray other_at = there<std::int32_t>({1, 1}, kSecond);
  DeviceArray other_y(kSecond, f32, {2}, stream.get());

  // The caller's current GPU is neither used nor changed.
  const Scope scope(0);
  second({other_x, other_at}, {other_y}, {.stream = stream.get()});
  first({x, at}, {y});
  EXPECT_THAT(here(y), ElementsAre(7, 5));
  copy(other_y, y, stream.get());
  EXPECT_THAT(here(y), ElementsAre(6, 6));
  int current = -1;
  DriverFunction<int*>("cuCtxGetDevice")(&current);
  EXPECT_EQ(current, 0);

  EXPECT_EQ(thrown(ErrorCode::argument, [&] { second({x, other_at}, {other_y}); }),
            "input X is on cuda:0, but the kernel runs on cuda:1");
  second({other_x, there<std::int32_t>({3, 0}, kSecond)}, {other_y});
  synchronize(kGpu);
  thrown(ErrorCode::out_of_bounds, [] { synchronize(kSecond); });
}

TEST_F(SecondGpu, CopiesWithStridesAndBinds) {
  for (const Device device : {kGpu, kSecond}) {
    DeviceArray x = there(Floats{0, 1, 2, 3}, device);
    const Buffer odd(static_cast<float*>(x.data()) + 1, {2}, {.strides = {2}, .device = device});
    const Kernel kernel = compile(
        parse("input const W: f32[2]\ninput X: f32[2]\nindex i < 2\nY(i) = W(i) * X(i)\noutput Y"),
        device);
    DeviceArray y(device, f32, {2});
    kernel.bind({odd})({odd}, {y});
    EXPECT_THAT(here(y), ElementsAre(1, 9));
  }
}

TEST_F(SecondGpu, IsTunedAsItself) {
  const testing::ScratchFolder folder;
  const CacheOptions cache = {.path = folder.path("cache.db")};
  EXPECT_TRUE(tune_briefly(kSecond, cache).faults.empty());
  const Kernel kernel = compile(parse(kRowSums), kSecond, {.cache = cache});
  EXPECT_EQ(kernel.origin(), ScheduleOrigin::tuned);
  DeviceArray y(kSecond, f32, {8});
  kernel({DeviceArray::copy_of({Floats(512, 1), {8, 64}}, kSecond)}, {y});
  EXPECT_THAT(here(y), Each(64));
  EXPECT_EQ(compile(parse(kRowSums), kGpu, {.cache = cache}).origin() == ScheduleOrigin::tuned,
            properties(0).name == properties(1).name);
}

}  // namespace
}  // namespace kiln::cuda
