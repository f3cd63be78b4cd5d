// The GPU that code is generated for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "targets/machine.h"

namespace kiln::cuda {

struct Target {
  targets::Gpu gpu;
  /// The chip's model and the architecture in use: what a tuning result is good for.
  std::string chip;
  /// The GPU that will run the code, if it can. Otherwise, why not.
  std::optional<int> ordinal = {};
  std::string obstacle = {};
};

/// Whether `name` is meant as an architecture, as "sm_90" is.
bool is_architecture(std::string_view name);

/// A typical chip of an architecture. Throws ErrorCode::device for an unknown name, listing those
/// that are known.
targets::Gpu typical_gpu(std::string_view architecture);

/// With no name, or "host", the GPU's own architecture; then the GPU must be there. An
/// architecture's name needs no GPU, but its code runs on one that is at least as new.
Target find_target(int ordinal, std::string_view name, bool tf32);

}  // namespace kiln::cuda
