// Floating-point formats, as bits.
#pragma once

#include <cmath>

#include "tests/simulator/machine/lanes.h"
#include "tests/simulator/ptx/syntax.h"

namespace simulator {

enum class Rounding { kNearestEven, kZero, kDown, kUp, kNearestAway };

inline float as_float(Word bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
inline double as_double(Word bits) { return std::bit_cast<double>(bits); }

// The hardware's only f32 NaN has every payload bit set, which breaks careless rounding to bf16.
inline Word bits_of(float x) { return x != x ? 0x7fffffffU : std::bit_cast<uint32_t>(x); }
inline Word bits_of(double x) { return std::bit_cast<Word>(x); }

inline float half_to_float(Word bits) {
  const Word magnitude = (bits & 0x7fff) << 13;
  const float value = (bits & 0x7c00) == 0x7c00 ? as_float(magnitude | 0x7f800000)
                      : (bits & 0x7c00) == 0    ? static_cast<float>(bits & 0x3ff) * 0x1p-24F
                                                : as_float(magnitude + (112 << 23));
  return bits & 0x8000 ? -value : value;
}

// Exact. Bits above one element are ignored.
inline double widen(Word bits, ptx::Type type) {
  if (type.kind == ptx::Type::kBrainFloat) return as_float(bits << 16);
  if (type.kind == ptx::Type::kTensorFloat) return as_float(bits & ~Word{0x1fff});
  return type.bits == 32 ? as_float(bits) : type.bits == 64 ? as_double(bits) : half_to_float(bits);
}

// magnitude * 2^exponent, rounded once.
Word encode(bool negative, Word magnitude, int exponent, ptx::Type type, Rounding rounding);
Word narrow(double value, ptx::Type type, Rounding rounding = Rounding::kNearestEven);

// Tensor cores truncate the sums that they keep in f32.
inline Word truncated(double sum) {
  const auto nearest = static_cast<float>(sum);
  return bits_of(nearest) - (std::isfinite(nearest) && std::abs(nearest) > std::abs(sum));
}

// What .sat does. NaN becomes zero.
inline double saturate(double value) { return value > 0 ? std::fmin(value, 1) : 0; }

// A subnormal number becomes zero of the same sign.
inline Word flush(Word bits, ptx::Type type) {
  const Word exponent = type.bits == 64                  ? Word{0x7ff} << 52
                        : type.bits == 32                ? 0x7f800000
                        : type.kind == ptx::Type::kFloat ? 0x7c00
                                                         : 0x7f80;
  return bits & exponent ? bits : bits & (Word{1} << (type.bits - 1));
}

}  // namespace simulator
