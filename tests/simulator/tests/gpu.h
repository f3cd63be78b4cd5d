// What the simulator's tests share. They use it only through the driver's interface.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/simulator/counters.h"
#include "tests/simulator/driver/api.h"

#define EXPECT_OK(call) EXPECT_EQ(call, simulator::kSuccess)

namespace simulator {

struct Shape {
  unsigned threads = 32;
  unsigned blocks_x = 1;
  unsigned blocks_y = 1;
  unsigned shared_bytes = 0;
  Handle stream = 0;
};

// Gives each test a fresh context on an sm_80.
class Gpu : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  static void use_architecture(const char* name);

  static Handle load(const std::string& ptx, const char* kernel = "k");

  template <class T>
  static DevicePointer upload(const std::vector<T>& values) {
    const DevicePointer pointer = allocate(values.size() * sizeof(T));
    EXPECT_OK(cuMemcpyHtoD_v2(pointer, values.data(), values.size() * sizeof(T)));
    return pointer;
  }

  template <class T>
  static std::vector<T> download(DevicePointer pointer, size_t count) {
    std::vector<T> values(count);
    EXPECT_OK(cuMemcpyDtoH_v2(values.data(), pointer, count * sizeof(T)));
    return values;
  }

  static DevicePointer allocate(size_t bytes);

  template <class... Arguments>
  static Status launch(Handle function, const Shape& shape, Arguments... arguments) {
    void* pointers[] = {&arguments..., nullptr};
    return cuLaunchKernel(function, shape.blocks_x, shape.blocks_y, 1, shape.threads, 1, 1,
                          shape.shared_bytes, shape.stream, pointers, nullptr);
  }

  // Waits, and gives "" or else the name of the error and the simulator's line. Recovers.
  static std::string outcome(Status launched = kSuccess);

  template <class... Arguments>
  static std::string run(Handle function, const Shape& shape, Arguments... arguments) {
    return outcome(launch(function, shape, arguments...));
  }

  static Counters take_counters();
};

// The same, for tests that compile CUDA C++. They are skipped if NVRTC is missing.
class GpuWithNvrtc : public Gpu {
 protected:
  void SetUp() override;

  // The source's kernel is k. KERNEL stands for extern "C" __global__ void k.
  static Handle compile(const std::string& source, const char* architecture = "sm_80");
};

}  // namespace simulator
