#include "tests/cuda/support.h"

#include <dlfcn.h>

#include "runtime/cuda/gpu.h"

namespace kiln::cuda {
namespace {

auto counter_function() {
  (void)driver();
  return reinterpret_cast<decltype(&kilnSimulatorTakeCounters)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "kilnSimulatorTakeCounters"));
}

}  // namespace

Floats here(const Buffer& buffer, Stream stream) {
  Floats values(buffer.element_count());
  copy(buffer, {values, buffer.shape()}, stream);
  return values;
}

std::shared_ptr<CUstream_st> make_stream(int gpu, bool blocking) {
  const Scope scope(gpu);
  static const DriverFunction<Stream*, unsigned> create = "cuStreamCreate";
  static const DriverFunction<Stream> destroy = "cuStreamDestroy_v2";
  Stream stream = nullptr;
  create(&stream, blocking ? 0 : 1);
  return own(gpu, stream, destroy);
}

bool is_simulated() { return counter_function() != nullptr; }

std::optional<simulator::Counters> take_counters_now() {
  if (!is_simulated()) return std::nullopt;
  simulator::Counters counters;
  counter_function()(&counters);
  return counters;
}

std::optional<simulator::Counters> take_counters() {
  synchronize(kGpu);
  return take_counters_now();
}

}  // namespace kiln::cuda
