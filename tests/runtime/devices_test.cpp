// The registry of devices, their names and targets, and what DeviceRuntime promises.
#include <gmock/gmock.h>
#include <kiln/device_array.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include "runtime/device_names.h"
#include "runtime/registry.h"
#include "tests/common/thrown.h"

namespace kiln::runtime {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::thrown;

TEST(Registry, EachKindFindsItsOwnRuntimeByDeviceNameAndTarget) {
  ASSERT_EQ(all_runtimes().front(), &runtime_of(Device::cpu()));
  for (const DeviceRuntime* runtime : all_runtimes()) {
    const Device device = runtime->device(0);
    EXPECT_EQ(&runtime_of(device), runtime);
    EXPECT_EQ(parse_device(runtime->traits.name), device);
    EXPECT_EQ(parse_device(to_string(device)), device);
    EXPECT_EQ(&runtime_of_target(runtime->traits.target_prefix), runtime);
  }
}

TEST(DeviceNames, OnlyANumberedKindTakesAnOrdinal) {
  EXPECT_EQ(parse_device("cuda:12"), Device::cuda(12));
  EXPECT_EQ(to_string(Device::cuda(12)), "cuda:12");
  EXPECT_EQ(to_string(Device::cpu()), "cpu");
  for (const char* text :
       {"", "gpu", "CPU", "cpu:0", "cuda:", "cuda:-1", "cuda:1x", "cuda1", "cuda:99999999999"}) {
    EXPECT_FALSE(parse_device(text).has_value()) << text;
  }
  EXPECT_THAT(device_choices(), ::testing::StartsWith("cpu, cuda"));
}

TEST(Targets, OneOfAnotherKindOfDeviceIsRefused) {
  EXPECT_EQ(thrown(ErrorCode::device, [] { find_target(Device::cpu(), "sm_80", false); }),
            "sm_80 is a target for CUDA, but the device is the cpu");
  EXPECT_THAT(thrown(ErrorCode::device, [] { find_target(Device::cuda(), "avx2", false); }),
              HasSubstr("'avx2' is not a target for CUDA"));
}

TEST(Targets, ANamedOneNeedsNoDeviceUntilItIsRun) {
  const Target target = find_target(Device::cuda(999), "sm_80", true);
  EXPECT_EQ(target.chip, "sm_80 tf32");
  EXPECT_EQ(target.backend->machine(1).gpu.value().capability, 80);
  EXPECT_FALSE(target.runs_here());
  EXPECT_THAT(thrown(ErrorCode::device, [&] { target.require_runnable(); }), HasSubstr("cuda:999"));

  EXPECT_EQ(find_target(Device::cpu(), "", false).require_runnable(), Device::cpu());
}

TEST(CpuRuntime, AllocatesZerosAndFillsThem) {
  const DeviceRuntime& runtime = runtime_of(Device::cpu());
  const auto memory = runtime.allocate(Device::cpu(), i16, {2, 3}, std::nullopt);
  const std::span values(static_cast<std::int16_t*>(memory.get()), 6);
  EXPECT_THAT(std::vector(values.begin(), values.end()), Each(0));
  runtime.fill(Device::cpu(), std::as_writable_bytes(values.subspan(1, 2)), std::byte{0xff});
  EXPECT_THAT(std::vector(values.begin(), values.end()), ElementsAre(0, -1, -1, 0, 0, 0));
}

TEST(CpuRuntime, ItsStopwatchCoversTheWork) {
  const auto stopwatch = runtime_of(Device::cpu()).stopwatch(Device::cpu());
  EXPECT_GE(
      stopwatch->seconds_of([] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }),
      0.005);
}

}  // namespace
}  // namespace kiln::runtime
