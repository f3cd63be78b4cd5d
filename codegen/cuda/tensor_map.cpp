#include "codegen/cuda/tensor_map.h"

#include <algorithm>

#include "codegen/cuda/tma_rules.h"
#include "ir/algebra/build.h"

namespace kiln::cuda {

std::optional<MapGeometry> geometry_of(const TensorMap& map, std::span<const std::int64_t> sizes,
                                       std::span<const std::int64_t> strides) {
  MapGeometry geometry{.offset = count(map.offset, sizes)};
  if (geometry.offset % tma::kAlignment != 0) return std::nullopt;
  ir::Rewriter with_strides = ir::replacing(
      ir::Op::stride, [&](const ir::Expr& leaf) { return ir::integer(strides[leaf->value]); });
  for (const auto& [extent, stride, box] : map.dimensions) {
    const std::int64_t length = count(extent, sizes);
    if (!tma::takes_extent(length)) return std::nullopt;
    geometry.extents.push_back(length);
    geometry.box.push_back(box);
    if (geometry.box.size() == 1) continue;
    const std::int64_t step = count(with_strides(stride), sizes);
    if (!tma::takes_stride(step)) return std::nullopt;
    geometry.strides.push_back(step * tma::kElementBytes);
  }
  return geometry;
}

bool is_constant(const TensorMap& map) {
  return as_integer(map.offset) && std::ranges::all_of(map.dimensions, [](const auto& dimension) {
           return as_integer(dimension.extent) && as_integer(dimension.stride);
         });
}

}  // namespace kiln::cuda
