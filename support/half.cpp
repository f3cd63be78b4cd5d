#include "support/half.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kiln {
namespace {

// Straight from double: going through float would round twice.
template <int kFractionBits>
std::uint16_t narrow(double value) {
  constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  constexpr std::uint64_t kInfinity = std::uint64_t{2 * kBias + 1} << kFractionBits;
  constexpr std::uint64_t kOne = std::uint64_t{1} << 52;

  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t sign = (bits >> 48) & 0x8000;
  if (std::isnan(value)) return sign | kInfinity | (1U << (kFractionBits - 1));

  // A subnormal has the least exponent, and loses a further bit for each step below it.
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023 + kBias;
  const int dropped = 52 - kFractionBits + std::max(1 - exponent, 0);
  if (dropped > 53) return sign;
  const std::uint64_t significand = (bits & (kOne - 1)) | kOne;
  const std::uint64_t odd = (significand >> dropped) & 1;
  const std::uint64_t rounded =
      (significand + (std::uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;

  // The leading one, and any carry out of the fraction, add to the exponent.
  const auto below = static_cast<std::uint64_t>(std::max(exponent - 1, 0));
  return sign | std::min((below << kFractionBits) + rounded, kInfinity);
}

}  // namespace

std::uint16_t to_f16(double value) { return narrow<10>(value); }
std::uint16_t to_bf16(double value) { return narrow<7>(value); }

float from_f16(std::uint16_t bits) {
  const std::uint32_t exponent = (bits >> 10) & 0x1fU;
  const std::uint32_t fraction = bits & 0x3ffU;
  float magnitude = static_cast<float>(fraction) * 0x1p-24F;
  if (exponent == 0x1f) {
    magnitude = fraction == 0 ? std::numeric_limits<float>::infinity()
                              : std::numeric_limits<float>::quiet_NaN();
  } else if (exponent != 0) {
    magnitude = std::bit_cast<float>(((exponent + 127 - 15) << 23) | (fraction << 13));
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace kiln
