#include "codegen/cuda/tensor_map.h"

#include <algorithm>

namespace kiln::cuda {
namespace {

constexpr std::int64_t kElementBytes = 2;
constexpr std::int64_t kStrideUnit = 16 / kElementBytes;
constexpr std::int64_t kStrideLimit = (std::int64_t{1} << 40) / kElementBytes;
// A box's corner is a 32-bit integer, and may lie some way past the edge.
constexpr std::int64_t kMostExtent = std::int64_t{1} << 30;

}  // namespace

std::optional<MapGeometry> geometry_of(const TensorMap& map, std::span<const std::int64_t> sizes,
                                       std::span<const std::int64_t> strides) {
  MapGeometry geometry{.offset = count(map.offset, sizes)};
  if (geometry.offset % kMappedAlignment != 0) return std::nullopt;
  for (const auto& [extent, stride, box] : map.dimensions) {
    const std::int64_t length = count(extent, sizes);
    if (length == 0 || length > kMostExtent) return std::nullopt;
    geometry.extents.push_back(length);
    geometry.box.push_back(box);
    if (geometry.box.size() == 1) continue;
    const std::int64_t step =
        stride->op == ir::Op::stride ? strides[stride->value] : count(stride, sizes);
    if (step <= 0 || step >= kStrideLimit || step % kStrideUnit != 0) return std::nullopt;
    geometry.strides.push_back(step * kElementBytes);
  }
  return geometry;
}

bool is_constant(const TensorMap& map) {
  return as_integer(map.offset) && std::ranges::all_of(map.dimensions, [](const auto& dimension) {
           return as_integer(dimension.extent) && as_integer(dimension.stride);
         });
}

}  // namespace kiln::cuda
