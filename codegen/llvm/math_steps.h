// What the vector formulas of the math functions share.
#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "codegen/llvm/coefficients.h"
#include "codegen/llvm/instructions.h"

namespace kiln::cpu::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using Coefficients = std::span<const double>;

/// All that differs between f32 and f64.
struct Format {
  int fraction_bits;
  int bias;
  /// Beyond this, sin and cos call the C library.
  double largest_angle;
  Coefficients ln2, pi, exp, exp2, expm1, log, sin;

  /// The least float whose last bit is worth 1. Adding it to a small positive number rounds that to
  /// a whole one, which is then in the low bits of the sum.
  [[nodiscard]] double whole() const { return std::ldexp(1, fraction_bits); }
  /// Likewise for a number of either sign. The low bits are greater by `offset`.
  [[nodiscard]] double rounder(int offset) const { return (1.5 * whole()) + offset; }
};

inline constexpr Format kSingle{23,      127,      0x1p20,    kLn2F32, kPiF32,
                                kExpF32, kExp2F32, kExpm1F32, kLogF32, kSinF32};
inline constexpr Format kDouble{52,      1023,     0x1p30,    kLn2F64, kPiF64,
                                kExpF64, kExp2F64, kExpm1F64, kLogF64, kSinF64};

inline const Format& format_of(Value x) { return x.type == f32 ? kSingle : kDouble; }

inline Coefficients by_type(Value x, Coefficients single, Coefficients wide) {
  return x.type == f32 ? single : wide;
}

inline Value polynomial(Value x, Coefficients coefficients) {
  Value sum = real_like(x, coefficients.back());
  for (std::size_t n = coefficients.size() - 1; n-- > 0;) {
    sum = multiply_add(sum, x, real_like(x, coefficients[n]));
  }
  return sum;
}

/// x - n * c, where c is given as a sum of ever smaller parts.
inline Value subtract_multiple(Value x, Value n, Coefficients parts) {
  for (const double part : parts) x = multiply_add(n, -part, x);
  return x;
}

/// The float whose exponent field is the low bits of `rounded`.
inline Value power_of_two(Value rounded) {
  return reinterpret(rounded.type, bits_of(rounded) << format_of(rounded).fraction_bits);
}

/// Negates x where the top bit of `bits` is set. No other may be.
inline Value flip_sign(Value x, Value bits) { return reinterpret(x.type, bits_of(x) ^ bits); }

inline Value sign_bit(Value x) { return bits_of(x) & bits_of(real_like(x, -0.0)); }

inline Value floor(Value x) { return apply(ir::Op::floor, x.type, std::array{x}); }

inline Value sqrt(Value x) { return apply(ir::Op::sqrt, x.type, std::array{x}); }

}  // namespace kiln::cpu::math
