#include "runtime/cuda/tensor_maps.h"

#include <utility>

#include "codegen/cuda/tma_rules.h"
#include "runtime/cuda/driver.h"

namespace kiln::cuda {

static_assert(kArgumentAlignment % tma::kAlignment == 0, "a map must take any argument's address");

std::optional<MapEncoder> MapEncoder::of(const TensorMap& map, std::span<const std::int64_t> sizes,
                                         std::span<const std::int64_t> strides) {
  std::optional<MapGeometry> geometry = geometry_of(map, sizes, strides);
  if (!geometry) return std::nullopt;
  MapEncoder encoder;
  encoder.geometry_ = std::move(*geometry);
  return encoder;
}

// Some drivers set a bit wrongly in the map of a tensor under 128 KB, but only Blackwell reads it.
void MapEncoder::point_at(void* memory) {
  static const DriverFunction<void*, int, std::uint32_t, void*, const std::uint64_t*,
                              const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, int,
                              int, int, int>
      encode = "cuTensorMapEncodeTiled";
  const auto& [offset, extents, strides, box] = geometry_;
  std::byte* const start = static_cast<std::byte*>(memory) + offset;
  if (start == start_) return;
  tma::encode(encode, descriptor(), static_cast<std::uint32_t>(box.size()), start, extents.data(),
              strides.data(), box.data());
  start_ = start;
}

}  // namespace kiln::cuda
