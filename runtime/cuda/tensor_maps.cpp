#include "runtime/cuda/tensor_maps.h"

#include <utility>

#include "runtime/cuda/driver.h"

namespace kiln::cuda {
namespace {

// Of the driver's enumerations.
constexpr int kSixteenBits = 1;
constexpr int kNotInterleaved = 0;
constexpr int kSwizzle128 = 3;
constexpr int kPromoteTo128 = 2;
constexpr int kFillWithZeros = 0;

}  // namespace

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
  constexpr std::array<std::uint32_t, kMostMapRank> kEveryElement = {1, 1, 1, 1, 1};
  const auto& [offset, extents, strides, box] = geometry_;
  std::byte* const start = static_cast<std::byte*>(memory) + offset;
  if (start == start_) return;
  encode(descriptor(), kSixteenBits, static_cast<std::uint32_t>(box.size()), start, extents.data(),
         strides.data(), box.data(), kEveryElement.data(), kNotInterleaved, kSwizzle128,
         kPromoteTo128, kFillWithZeros);
  start_ = start;
}

}  // namespace kiln::cuda
