#include "runtime/cuda/tensor_maps.h"

#include "runtime/cuda/driver.h"

namespace kiln::cuda {
namespace {

constexpr std::int64_t kElementBytes = 2;
constexpr std::int64_t kStrideUnit = 16 / kElementBytes;
constexpr std::int64_t kStrideLimit = (std::int64_t{1} << 40) / kElementBytes;
// A box's corner is a 32-bit integer, and may lie some way past the edge.
constexpr std::int64_t kMostExtent = std::int64_t{1} << 30;

// Of the driver's enumerations.
constexpr int kSixteenBits = 1;
constexpr int kNotInterleaved = 0;
constexpr int kSwizzle128 = 3;
constexpr int kPromoteTo128 = 2;
constexpr int kFillWithZeros = 0;

}  // namespace

std::optional<MapEncoder> MapEncoder::of(const TensorMap& map, std::span<const std::int64_t> sizes,
                                         std::span<const std::int64_t> strides) {
  MapEncoder encoder;
  encoder.offset_ = count(map.offset, sizes);
  if (encoder.offset_ % kMappedAlignment != 0) return std::nullopt;
  for (const auto& [extent, stride, box] : map.dimensions) {
    const std::int64_t length = count(extent, sizes);
    if (length == 0 || length > kMostExtent) return std::nullopt;
    encoder.extents_.push_back(length);
    encoder.box_.push_back(box);
    if (encoder.box_.size() == 1) continue;
    const std::int64_t step =
        stride->op == ir::Op::stride ? strides[stride->value] : count(stride, sizes);
    if (step <= 0 || step >= kStrideLimit || step % kStrideUnit != 0) return std::nullopt;
    encoder.strides_.push_back(step * kElementBytes);
  }
  return encoder;
}

// Some drivers set a bit wrongly in the map of a tensor under 128 KB, but only Blackwell reads it.
void MapEncoder::point_at(void* memory) {
  static const DriverFunction<void*, int, std::uint32_t, void*, const std::uint64_t*,
                              const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, int,
                              int, int, int>
      encode = "cuTensorMapEncodeTiled";
  constexpr std::array<std::uint32_t, kMostMapRank> kEveryElement = {1, 1, 1, 1, 1};
  std::byte* const start = static_cast<std::byte*>(memory) + offset_;
  if (start == start_) return;
  encode(descriptor(), kSixteenBits, static_cast<std::uint32_t>(box_.size()), start,
         extents_.data(), strides_.data(), box_.data(), kEveryElement.data(), kNotInterleaved,
         kSwizzle128, kPromoteTo128, kFillWithZeros);
  start_ = start;
}

}  // namespace kiln::cuda
