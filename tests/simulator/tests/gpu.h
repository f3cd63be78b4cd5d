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

// Without gaps. The fastest axis comes first.
struct Tensor {
  enum Type { kHalf = 1, kWord = 2 };  // As the driver numbers them.

  DevicePointer address;
  Type type;
  std::vector<uint64_t> sizes;
  std::vector<uint32_t> box;
  int swizzle = 0;
};

struct alignas(64) EncodedMap {
  uint64_t words[16];
};

std::vector<int> integers(size_t count, int least, int most, unsigned seed);

// Which way an operand's neighbours in memory lie.
enum class Order { kAlongK, kAcrossK };
// Row-major.
std::vector<float> product(const std::vector<int>& a, Order a_order, const std::vector<int>& b,
                           Order b_order, int m, int n, int k);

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

  // As "f16", "bf16", "tf32", "s8" or "u8".
  static DevicePointer upload_as(const std::string& type, const std::vector<int>& values);
  static DevicePointer allocate(size_t bytes);
  static EncodedMap encode(const Tensor& tensor);

  template <class... Arguments>
  static Status launch(Handle function, const Shape& shape, const Arguments&... arguments) {
    void* pointers[] = {const_cast<Arguments*>(&arguments)..., nullptr};
    return cuLaunchKernel(function, shape.blocks_x, shape.blocks_y, 1, shape.threads, 1, 1,
                          shape.shared_bytes, shape.stream, pointers, nullptr);
  }

  // Waits, and gives "" or else the name of the error and the simulator's line. Recovers.
  static std::string outcome(Status launched = kSuccess);

  template <class... Arguments>
  static std::string run(Handle function, const Shape& shape, const Arguments&... arguments) {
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
