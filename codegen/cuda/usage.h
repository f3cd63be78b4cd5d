// Reading each kernel's registers, spills and shared memory from the log of ptxas.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "codegen/cuda/object.h"
#include "codegen/kernel_usage.h"

namespace kiln::cuda {

/// One for each launch, those of binding first. `object` is as build_object() gave it, and `sizes`
/// has a value for each of the program's.
std::vector<kiln::codegen::KernelUsage> usage_of(const Object& object,
                                                 std::span<const std::int64_t> sizes);

}  // namespace kiln::cuda
