// Which tensors TMA can address. The plan asks for fixed sizes, and the launcher at each call.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "codegen/cuda/generate.h"

namespace kiln::cuda {

/// A TensorMap's numbers, as the driver takes them.
struct MapGeometry {
  /// In bytes.
  std::int64_t offset = 0;
  std::vector<std::uint64_t> extents;
  /// In bytes, for all dimensions but the first.
  std::vector<std::uint64_t> strides;
  std::vector<std::uint32_t> box;
};

/// Nothing if TMA cannot address the tensor with these sizes and strides.
std::optional<MapGeometry> geometry_of(const TensorMap& map, std::span<const std::int64_t> sizes,
                                       std::span<const std::int64_t> strides);

/// Whether the map is the same for all sizes and strides.
bool is_constant(const TensorMap& map);

}  // namespace kiln::cuda
