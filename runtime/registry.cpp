#include "runtime/registry.h"

#include <array>

#include "runtime/cpu/runtime.h"
#include "runtime/cuda/runtime.h"
#include "runtime/device_names.h"
#include "support/fail.h"

namespace kiln::runtime {

std::span<const DeviceRuntime* const> all_runtimes() {
  static const std::array kRuntimes = {&cpu::device_runtime(), &cuda::device_runtime()};
  return kRuntimes;
}

const DeviceRuntime& runtime_of(Device::Kind kind) {
  const auto place = static_cast<std::size_t>(kind);
  expect(place < all_runtimes().size(), "a kind of device has no runtime");
  return *all_runtimes()[place];
}

const DeviceRuntime& runtime_of_target(std::string_view name) {
  for (const DeviceRuntime* runtime : all_runtimes().subspan(1)) {
    if (name.starts_with(runtime->traits.target_prefix)) return *runtime;
  }
  return *all_runtimes().front();
}

Target find_target(Device device, std::string_view name, bool tf32) {
  const DeviceRuntime& runtime = runtime_of(device);
  const DeviceTraits& meant = runtime_of_target(name).traits;
  if (!meant.target_prefix.empty() && meant.name != runtime.traits.name) {
    fail(ErrorCode::device, "{} is a target for {}, but the device is {}", name, meant.title,
         in_a_sentence(device));
  }
  return runtime.find_target(device, name, tf32);
}

}  // namespace kiln::runtime
