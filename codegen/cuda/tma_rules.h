// What TMA can address, and how the driver is asked for a tensor map. An exported .cu file holds a
// copy of this text, so it needs no other header of Kiln's.
#pragma once

#include <cstdint>

namespace kiln::tma {

inline constexpr std::int64_t kElementBytes = 2;
/// In bytes: of a tensor's first element, and of its strides.
inline constexpr std::int64_t kAlignment = 16;

/// A box's corner is a 32-bit integer, and may lie some way past the edge.
constexpr bool takes_extent(std::int64_t extent) {
  return extent > 0 && extent <= std::int64_t{1} << 30;
}

/// In elements, for any dimension but the innermost.
constexpr bool takes_stride(std::int64_t stride) {
  return stride > 0 && stride < (std::int64_t{1} << 40) / kElementBytes &&
         stride * kElementBytes % kAlignment == 0;
}

/// Calls `function`, which is cuTensorMapEncodeTiled. The strides are in bytes, and leave out the
/// innermost dimension's.
template <typename Function>
auto encode(const Function& function, void* map, std::uint32_t rank, void* start,
            const std::uint64_t* extents, const std::uint64_t* strides, const std::uint32_t* box) {
  // Of the driver's enumerations.
  constexpr int kSixteenBits = 1;
  constexpr int kNotInterleaved = 0;
  constexpr int kSwizzle128 = 3;
  constexpr int kPromoteTo128 = 2;
  constexpr int kFillWithZeros = 0;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): an exported file has no <array>.
  const std::uint32_t every_element[] = {1, 1, 1, 1, 1};
  return function(map, kSixteenBits, rank, start, extents, strides, box, every_element,
                  kNotInterleaved, kSwizzle128, kPromoteTo128, kFillWithZeros);
}

}  // namespace kiln::tma
