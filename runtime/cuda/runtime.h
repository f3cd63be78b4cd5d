// NVIDIA's GPUs, as a kind of device.
#pragma once

#include "runtime/device_runtime.h"

namespace kiln::cuda {

const runtime::DeviceRuntime& device_runtime();

}  // namespace kiln::cuda
