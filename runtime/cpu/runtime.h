// The host's processor, as a kind of device.
#pragma once

#include "runtime/device_runtime.h"

namespace kiln::cpu {

const runtime::DeviceRuntime& device_runtime();

}  // namespace kiln::cpu
