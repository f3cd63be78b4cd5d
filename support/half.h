// The 16-bit floats, as bits. Conversions round to nearest even, once, and keep NaN a NaN.
#pragma once

#include <bit>
#include <cstdint>

namespace kiln {

/// Every float is a double, so these serve for both.
std::uint16_t to_f16(double value);
std::uint16_t to_bf16(double value);

float from_f16(std::uint16_t bits);

inline float from_bf16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

}  // namespace kiln
