// What the tests of the CUDA runtime share.
#pragma once

#include <kiln/kiln.h>

#include <memory>
#include <optional>
#include <vector>

#include "tests/simulator/counters.h"

namespace kiln::cuda {

using Floats = std::vector<float>;

inline constexpr Device kGpu = Device::cuda();

template <typename T = float>
DeviceArray there(const std::vector<T>& values, Device device = kGpu) {
  return DeviceArray::copy_of(values, device);
}

Floats here(const Buffer& buffer, Stream stream = nullptr);

/// A stream of the caller's own. Unless it is `blocking`, it does not wait for the default one.
std::shared_ptr<CUstream_st> make_stream(int gpu = 0, bool blocking = false);

bool is_simulated();

/// Of the kernels that have run, with no wait for those that are queued. Nothing on a real GPU.
std::optional<simulator::Counters> take_counters_now();

/// The same, after the default stream's work.
std::optional<simulator::Counters> take_counters();

}  // namespace kiln::cuda
