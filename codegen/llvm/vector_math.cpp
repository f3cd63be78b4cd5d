#include "codegen/llvm/vector_math.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <optional>
#include <span>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/coefficients.h"
#include "codegen/llvm/instructions.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

using std::numbers::inv_pi;
using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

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

constexpr Format kSingle{23,      127,      0x1p20,    kLn2F32, kPiF32,
                         kExpF32, kExp2F32, kExpm1F32, kLogF32, kSinF32};
constexpr Format kDouble{52,      1023,     0x1p30,    kLn2F64, kPiF64,
                         kExpF64, kExp2F64, kExpm1F64, kLogF64, kSinF64};

const Format& format_of(Value x) { return x.type == f32 ? kSingle : kDouble; }

Value polynomial(Value x, Coefficients coefficients) {
  Value sum = real_like(x, coefficients.back());
  for (std::size_t n = coefficients.size() - 1; n-- > 0;) {
    sum = multiply_add(sum, x, real_like(x, coefficients[n]));
  }
  return sum;
}

/// x - n * c, where c is given as a sum of ever smaller parts.
Value subtract_multiple(Value x, Value n, Coefficients parts) {
  for (const double part : parts) x = multiply_add(n, -part, x);
  return x;
}

/// The float whose exponent field is the low bits of `rounded`.
Value power_of_two(Value rounded) {
  return reinterpret(rounded.type, bits_of(rounded) << format_of(rounded).fraction_bits);
}

/// Negates x where the top bit of `bits` is set. No other may be.
Value flip_sign(Value x, Value bits) { return reinterpret(x.type, bits_of(x) ^ bits); }

Value sign_bit(Value x) { return bits_of(x) & bits_of(real_like(x, -0.0)); }

Value floor(Value x) { return apply(ir::Op::floor, x.type, std::array{x}); }

// Exponentials.

/// x * 2^n in one instruction, for each full AVX-512 register.
Value scale_avx512(Value x, Value n) {
  Builder& b = *x.builder;
  if (x.lanes * size_of(x.type) > 64) {
    const auto half = [&](int first) {
      return scale_avx512(slice(x, first, x.lanes / 2), slice(n, first, x.lanes / 2));
    };
    const Value low = half(0);
    return join(low, half(x.lanes / 2));
  }
  const bool single = x.type == f32;
  LLVMValueRef scale = b.state().intrinsic(
      single ? "llvm.x86.avx512.mask.scalef.ps.512" : "llvm.x86.avx512.mask.scalef.pd.512", {});
  const Value all_lanes = b.integer(-1, single ? i16 : i8);
  const Value current_rounding = b.integer(4, i32);
  return like(x, b.state().call(scale, {x.raw, n.raw, x.raw, all_lanes.raw, current_rounding.raw}));
}

/// e^x or 2^x, as 2^n times a polynomial of what is left of x. If there is a `least`, the result is
/// no less than that power of two, which must be a normal float.
Value exponential(Value x, bool natural, std::optional<int> least = {}) {
  const Format& format = format_of(x);
  const double unit = natural ? ln2 : 1;
  const bool scales = x.builder->target().isa == Isa::avx512 && x.lanes * size_of(x.type) >= 64;
  // At the usual limit both factors below are exactly 0, so -inf meets no slow denormal.
  if (least || !scales) x = max(x, least.value_or(-2 * format.bias) * unit);
  x = min(x, (format.bias + 2) * unit);
  const double rounder = format.rounder(2 * format.bias);
  const Value rounded = natural ? multiply_add(x, log2e, rounder) : x + rounder;
  const Value n = rounded - rounder;
  const Value fraction = natural ? polynomial(subtract_multiple(x, n, format.ln2), format.exp)
                                 : polynomial(x - n, format.exp2);
  if (scales) {
    // On Intel's chips this takes hundreds of cycles to underflow, even to 0, but not to scale a 0.
    const double vanishing = -(format.bias + format.fraction_bits + 1) * unit;
    return scale_avx512(least ? fraction : where(x < vanishing, 0, fraction), n);
  }
  // 2^n may be too large or small for a float though the result is not, so it comes in two halves.
  const Value half =
      (bits_of(rounded) << (format.fraction_bits - 1)) & bits_of(real_like(x, kInfinity));
  const Value rest = bits_of(power_of_two(rounded)) - half;
  return fraction * reinterpret(x.type, half) * reinterpret(x.type, rest);
}

/// (e^x - 1) * 2^shift, for an x whose power of two, so shifted, is a normal float.
Value shifted_expm1(Value x, int shift, Coefficients ln2_parts) {
  const Format& format = format_of(x);
  const double rounder = format.rounder(format.bias + shift);
  const Value rounded = multiply_add(x, log2e, rounder);
  const Value r = subtract_multiple(x, rounded - rounder, ln2_parts);
  const Value small = multiply_add(r * r, polynomial(r, format.expm1), r);
  const Value scale = power_of_two(rounded);
  return multiply_add(scale, small, scale - std::ldexp(1, shift));
}

/// e^x - 1 for tanh and erf. They flatten out as |x| grows, so one part of ln 2 is enough.
Value saturating_expm1(Value x) { return shifted_expm1(x, 0, std::array{ln2}); }

/// Past this, e^-x is lost when added to 1.
double negligible_exponent(Value x) { return (format_of(x).fraction_bits + 4) * ln2; }

// Logarithms.

/// A positive finite x as (1 + fraction) * 2^exponent, with 1 + fraction between √½ and √2.
struct Split {
  Value fraction;
  Value exponent;
};

Split split(Value x) {
  const Format& format = format_of(x);
  const Value denormal = x < std::ldexp(1, 1 - format.bias);
  const Value bits = bits_of(where(denormal, x * format.whole(), x));
  const Value least = bits_of(real_like(x, std::numbers::sqrt2 / 2));
  const Value moved = bits + (bits_of(real_like(x, 1)) - least);
  const Value mantissa = (moved & ((std::int64_t{1} << format.fraction_bits) - 1)) + least;
  // The exponent field becomes a float through the low bits of `whole`, as few chips convert i64.
  const Value field = binary(LLVMLShr, moved, integer_like(moved, format.fraction_bits));
  const Value biased = reinterpret(x.type, field | bits_of(real_like(x, format.whole())));
  const double offset = format.whole() + format.bias;
  return {reinterpret(x.type, mantissa) - 1,
          biased - where(denormal, offset + format.fraction_bits, real_like(x, offset))};
}

/// log(1 + f) is 2 atanh(s) for s = f / (2 + f). Since 2s = f - s f, its largest term is exact.
Value log_near_one(Value f) {
  const Value s = f / (f + 2);
  const Value square = s * s;
  return multiply_add(s, multiply_add(square, polynomial(square, format_of(f).log), -f), f);
}

/// `result` where x is positive and finite, and elsewhere what every logarithm of x is.
Value with_log_limits(Value x, Value result) {
  const Value limit = where(x == 0, -kInfinity, where(x < 0, kNan, x));
  return where((x > 0) & (x < kInfinity), result, limit);
}

// Powers.

/// 2^(y log2 x) for an f32 x that is not negative. The product needs some 32 bits, so it is an f64.
Value positive_power(Value x, Value y) {
  const auto [fraction, exponent] = split(x);
  const Value f = cast(f64, fraction);
  const Value s = f / (f + 2);
  const Value logarithm =
      multiply_add(s, polynomial(s * s, kPowLog2), cast(f64, with_log_limits(x, exponent)));
  const Value product = clamp(cast(f64, y) * logarithm, -200, 200);
  const double rounder = kDouble.rounder(kDouble.bias);
  const Value rounded = product + rounder;
  return cast(f32, polynomial(product - (rounded - rounder), kPowExp2) * power_of_two(rounded));
}

// Sine and cosine.

/// x - n pi. Without fused products, only a wider type keeps the bits that survive cancellation.
Value reduce_angle(Value x, Value n) {
  if (x.builder->state().has_fma) return subtract_multiple(x, n, format_of(x).pi);
  return cast(f32, subtract_multiple(cast(f64, x), cast(f64, n), kPiUnfused));
}

Value sine_or_cosine(Value x, bool cosine) {
  const std::string_view name = cosine ? "cos" : "sin";
  const bool fused = x.builder->state().has_fma;
  if (x.type == f64 && !fused) return call_library(name, x);
  const Format& format = format_of(x);
  const Value angle = abs(x);
  // The function's zeros are at n pi, for a whole n or, for the cosine, a whole n plus a half.
  const double origin = cosine ? format.whole() - 0.5 : format.whole();
  Value rounded = multiply_add(angle, inv_pi, origin);
  if (cosine) rounded = max(rounded, format.whole());
  const Value r =
      cosine ? reduce_angle(-angle, origin - rounded) : reduce_angle(angle, rounded - origin);
  const Value square = r * r;
  Value sine = multiply_add(square * r,
                            polynomial(square, fused ? format.sin : Coefficients(kSinUnfused)), r);
  // The f32 polynomials are chosen, and tested on every float near their peak, not to pass 1.
  if (x.type == f64) sine = clamp(sine, -1, 1);
  const Value odd = bits_of(rounded) << (static_cast<int>(8 * size_of(x.type)) - 1);
  const Value result = flip_sign(sine, cosine ? odd : odd ^ sign_bit(x));
  return call_library_where(angle > format.largest_angle, result, name, x);
}

Value expm1(Value x) {
  const Format& format = format_of(x);
  // Half of the result, since the power of two overflows just before the result does.
  const Value bounded = clamp(x, -negligible_exponent(x), (format.bias + 1.25) * ln2);
  const Value half = shifted_expm1(bounded, -1, format.ln2);
  return where(abs(x) < 0.25 / format.whole(), x, half + half);
}

Value log(Value x) {
  const auto [fraction, exponent] = split(x);
  return with_log_limits(x, multiply_add(exponent, ln2, log_near_one(fraction)));
}

Value log2(Value x) {
  const auto [fraction, exponent] = split(x);
  return with_log_limits(x, multiply_add(log_near_one(fraction), log2e, exponent));
}

Value log1p(Value x) {
  const Value sum = x + 1;
  const auto [fraction, exponent] = split(sum);
  // What the addition rounded away, times the logarithm's slope.
  const Value lost = (x - (sum - 1)) / sum;
  const Value result = multiply_add(exponent, ln2, log_near_one(fraction) + lost);
  return where(x == 0, x, with_log_limits(sum, result));
}

Value pow(Value x, Value y) {
  // The C library makes an exception of a signalling NaN, which nothing else in Kiln tells apart.
  if (x.type == f64) return where((y == 0) | (x == 1), 1, call_library("pow", x, y));
  const Value magnitude = positive_power(abs(x), y);
  const Value whole = floor(y) == y;
  const Value odd = whole & (floor(y * 0.5) != y * 0.5);
  const Value result = where(odd, flip_sign(magnitude, sign_bit(x)), magnitude);
  const Value complex = (x < 0) & (x > -kInfinity) & !whole;
  const Value one = (y == 0) | (x == 1) | ((x == -1) & (abs(y) == kInfinity));
  return where(one, 1, where(complex, kNan, result));
}

Value tanh(Value x) {
  const Value grown = saturating_expm1(min(abs(x) * 2, negligible_exponent(x)));
  return flip_sign(grown / (grown + 2), sign_bit(x));
}

Value erf(Value x) {
  if (x.type == f64) return call_library("erf", x);
  // log(1 - erf(x)) is nearly a parabola, so one polynomial serves the whole range.
  const Value bounded = min(abs(x), kErfLimit);
  return copy_sign(saturating_expm1(bounded * polynomial(bounded, kErfF32)), x);
}

Value atan2(Value y, Value x) {
  if (x.type == f64) return call_library("atan2", y, x);
  // The angle to the nearer axis, whose tangent is at most 1. A NaN reaches it from either side.
  const Value rise = abs(y);
  const Value run = abs(x);
  const Value steep = run < rise;
  const Value tangent = where(steep, run, rise) / where(steep, rise, run);
  const Value square = tangent * tangent;
  Value angle = multiply_add(tangent, square * polynomial(square, kAtanF32), tangent);
  // Two zeros and two infinities have an angle, though they have no quotient.
  angle = where(rise == run, where(run == 0, 0, real_like(x, pi / 4)), angle);
  angle = where(steep, (pi / 2) - angle, angle);
  // The sign bit decides, since -0 is on the left too.
  const Value left = bits_of(x) < bits_of(real_like(x, 0));
  return flip_sign(where(left, pi - angle, angle), sign_bit(y));
}

}  // namespace

Value math_function(ir::Op op, std::span<const Value> operands) {
  using ir::Op;
  const Value x = operands[0];
  const Value y = operands.size() == 2 ? operands[1] : Value();
  expect(is_float(x.type), "a math function was given an integer");
  switch (op) {
    case Op::exp: return exponential(x, true);
    case Op::exp2: return exponential(x, false);
    case Op::expm1: return expm1(x);
    case Op::log: return log(x);
    case Op::log2: return log2(x);
    case Op::log1p: return log1p(x);
    case Op::pow: return pow(x, y);
    case Op::sin: return sine_or_cosine(x, false);
    case Op::cos: return sine_or_cosine(x, true);
    case Op::tanh: return tanh(x);
    case Op::erf: return erf(x);
    case Op::atan2: return atan2(operands[0], operands[1]);
    default: return call_library(name_of(op), x, y);
  }
}

Value exp_beside(double addend, Value x, bool natural) {
  const Format& format = format_of(x);
  if (!std::isnormal(addend)) return exponential(x, natural);
  // Floats are twice as close just below a power of two, where half a step is 4 times this.
  const int lost = std::ilogb(addend) - format.fraction_bits - 4;
  return lost > -format.bias + 1 ? exponential(x, natural, lost) : exponential(x, natural);
}

Value softmax_weight(Value x, bool natural) {
  if (x.type != f32) return exponential(x, natural);
  // The exponent field counts from 2^-kFloor, where it is 0 and so makes the result 0. The
  // polynomial makes up the difference to the usual bias.
  constexpr int kFloor = 101;
  auto coefficients = kExp2F32;
  for (double& coefficient : coefficients)
    coefficient = std::ldexp(coefficient, kSingle.bias - kFloor);
  const double rounder = kSingle.rounder(kFloor);
  x = max(x, -kFloor * (natural ? ln2 : 1));
  const Value rounded = natural ? multiply_add(x, log2e, rounder) : x + rounder;
  const Value rest = natural ? multiply_add(x, log2e, rounder - rounded) : x + (rounder - rounded);
  return polynomial(rest, coefficients) * power_of_two(rounded);
}

}  // namespace kiln::cpu
