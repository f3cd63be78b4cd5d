#include "tests/simulator/tests/gpu.h"

#include <dlfcn.h>

#include <bit>
#include <cstdlib>
#include <random>

namespace simulator {
namespace {

void* nvrtc() {
  static void* const library = []() -> void* {
    if (const char* chosen = std::getenv("KILN_NVRTC")) return dlopen(chosen, RTLD_NOW);
    for (const std::string folder : {"", "/usr/local/cuda/lib64/"}) {
      for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
        if (void* found = dlopen((folder + name).c_str(), RTLD_NOW)) return found;
      }
    }
    return nullptr;
  }();
  return library;
}

template <class... Arguments>
int call_nvrtc(const std::string& name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(nvrtc(), name.c_str()))(arguments...);
}

std::string text_of(void* program, const std::string& getter) {
  size_t size = 0;
  call_nvrtc(getter + "Size", program, &size);
  std::string text(size, '\0');
  call_nvrtc(getter, program, text.data());
  return text;
}

}  // namespace

std::vector<int> integers(size_t count, int least, int most, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int> values(count);
  for (int& value : values) value = least + static_cast<int>(random() % (most - least + 1));
  return values;
}

std::vector<float> product(const std::vector<int>& a, Order a_order, const std::vector<int>& b,
                           Order b_order, int m, int n, int k) {
  const int a_step = a_order == Order::kAlongK ? 1 : m;
  const int b_step = b_order == Order::kAlongK ? 1 : n;
  std::vector<float> sums;
  for (int i = 0; i < m * n; ++i) {
    const int* row = &a[i / n * (a_order == Order::kAlongK ? k : 1)];
    const int* column = &b[i % n * (b_order == Order::kAlongK ? k : 1)];
    int sum = 0;
    for (int along = 0; along < k; ++along) sum += row[along * a_step] * column[along * b_step];
    sums.push_back(static_cast<float>(sum));
  }
  return sums;
}

void Gpu::SetUp() {
  unsetenv("KILN_SIMULATOR_LIMIT");
  unsetenv("KILN_SIMULATOR_COUNTERS");
  use_architecture("sm_80");
  Handle context = 0;
  ASSERT_EQ(cuInit(0), kSuccess);
  ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), kSuccess);
  ASSERT_EQ(cuCtxPushCurrent_v2(context), kSuccess);
  take_counters();
}

void Gpu::TearDown() {
  EXPECT_OK(cuCtxPopCurrent_v2(nullptr));
  EXPECT_OK(cuDevicePrimaryCtxRelease_v2(0));
}

void Gpu::use_architecture(const char* name) {
  setenv("KILN_SIMULATOR_ARCH", name, 1);
  kilnSimulatorRecover();
}

Handle Gpu::load(const std::string& ptx, const char* kernel) {
  Handle module = 0;
  Handle function = 0;
  EXPECT_OK(cuModuleLoadData(&module, ptx.c_str()));
  EXPECT_OK(cuModuleGetFunction(&function, module, kernel));
  return function;
}

DevicePointer Gpu::upload_as(const std::string& type, const std::vector<int>& values) {
  if (type == "tf32") return upload(std::vector<float>(values.begin(), values.end()));
  if (type.ends_with('8')) return upload(std::vector<uint8_t>(values.begin(), values.end()));
  std::vector<uint16_t> halves;
  for (int value : values) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
    const uint32_t half =
        value ? (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - (112 << 23)) >> 13 : 0;
    halves.push_back(type == "f16" ? half : bits >> 16);
  }
  return upload(halves);
}

EncodedMap Gpu::encode(const Tensor& tensor) {
  std::vector<uint64_t> strides = {tensor.sizes[0] * (tensor.type == Tensor::kHalf ? 2 : 4)};
  for (size_t axis = 1; axis < tensor.sizes.size(); ++axis) {
    strides.push_back(strides.back() * tensor.sizes[axis]);
  }
  const uint32_t steps[] = {1, 1, 1, 1, 1};
  EncodedMap map{};
  EXPECT_OK(cuTensorMapEncodeTiled(&map, tensor.type, tensor.sizes.size(), tensor.address,
                                   tensor.sizes.data(), strides.data(), tensor.box.data(), steps, 0,
                                   tensor.swizzle, 0, 0));
  return map;
}

DevicePointer Gpu::allocate(size_t bytes) {
  DevicePointer pointer = 0;
  EXPECT_OK(cuMemAlloc_v2(&pointer, bytes));
  return pointer;
}

std::string Gpu::outcome(Status launched) {
  const Status status = launched == kSuccess ? cuCtxSynchronize() : launched;
  if (status == kSuccess) return "";
  const char* name = nullptr;
  EXPECT_OK(cuGetErrorName(status, &name));
  std::string text = std::string(name) + " " + kilnSimulatorLastMessage();
  kilnSimulatorRecover();
  return text;
}

Counters Gpu::take_counters() {
  Counters counters;
  kilnSimulatorTakeCounters(&counters);
  return counters;
}

void GpuWithNvrtc::SetUp() {
  Gpu::SetUp();
  if (!nvrtc()) GTEST_SKIP() << "ALL SKIPPED: NVRTC is missing. Install it, or set KILN_NVRTC.";
}

Handle GpuWithNvrtc::compile(const std::string& source, const char* architecture) {
  const std::string target = std::string("-arch=") + architecture;
  const char* options[] = {target.c_str(),
                           "--fmad=false",
                           "-w",
                           "--device-int128",
                           "-DKERNEL=extern \"C\" __global__ void k",
                           "--no-cache"};
  int major = 0;
  int minor = 0;
  call_nvrtc("nvrtcVersion", &major, &minor);
  const int count = major >= 13 ? 6 : 5;  // Earlier versions have no cache.
  void* program = nullptr;
  call_nvrtc("nvrtcCreateProgram", &program, source.c_str(), "test.cu", 0, nullptr, nullptr);
  EXPECT_EQ(call_nvrtc("nvrtcCompileProgram", program, count, options), 0)
      << text_of(program, "nvrtcGetProgramLog");
  const std::string ptx = text_of(program, "nvrtcGetPTX");
  call_nvrtc("nvrtcDestroyProgram", &program);
  return load(ptx);
}

}  // namespace simulator
