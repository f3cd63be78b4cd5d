// The kinds of device that Kiln has. A new back end is added to the list in registry.cpp.
#pragma once

#include <kiln/device.h>

#include <span>
#include <string_view>

#include "runtime/device_runtime.h"

namespace kiln::runtime {

/// In the order of Device::Kind, so the host's is first.
std::span<const DeviceRuntime* const> all_runtimes();

const DeviceRuntime& runtime_of(Device::Kind kind);
inline const DeviceRuntime& runtime_of(Device device) { return runtime_of(device.kind()); }

/// The one whose prefix a target's name has, or else the host's.
const DeviceRuntime& runtime_of_target(std::string_view name);

/// DeviceRuntime::find_target(), with a plain error for a target of another kind of device.
Target find_target(Device device, std::string_view name, bool tf32);

}  // namespace kiln::runtime
