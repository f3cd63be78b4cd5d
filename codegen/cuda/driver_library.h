// The file of NVIDIA's driver, and its version, which limits the NVRTC that can be used. Nothing
// here initialises the driver, so a child that is forked afterwards can still use the GPU.
#pragma once

#include <optional>

namespace kiln::cuda {

inline constexpr const char* kDriverFile = "libcuda.so.1";

/// A handle for dlsym, or null if there is no driver. It is never unloaded.
void* driver_library();

/// The newest CUDA that the driver supports, as in 13000, or nothing without a driver.
std::optional<int> driver_version();

}  // namespace kiln::cuda
