// The architectures of NVIDIA's GPUs.
#pragma once

#include <string_view>

#include "targets/machine.h"

namespace kiln::cuda {

/// The compute capability of the oldest architecture that Kiln generates code for.
inline constexpr int kOldestCapability = 75;

/// A typical chip of an architecture such as "sm_90". Throws ErrorCode::device for an unknown name,
/// listing those that are known.
targets::Gpu typical_gpu(std::string_view architecture);

}  // namespace kiln::cuda
