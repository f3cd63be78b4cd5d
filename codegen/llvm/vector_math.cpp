#include "codegen/llvm/vector_math.h"

#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/math_steps.h"
#include "codegen/llvm/trigonometry.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::cpu {
namespace math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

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

/// x * 2^n, where `rounded` is n plus Format::rounder() of twice the bias. 2^n may be too large or
/// small for a float though the result is not, so it comes in two halves.
Value scale_in_halves(Value x, Value rounded) {
  const Value half =
      (bits_of(rounded) << (format_of(x).fraction_bits - 1)) & bits_of(real_like(x, kInfinity));
  const Value rest = bits_of(power_of_two(rounded)) - half;
  return x * reinterpret(x.type, half) * reinterpret(x.type, rest);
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
  return scale_in_halves(fraction, rounded);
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

// With the exponent's part exact, the powers of ten give whole numbers.
Value log10(Value x) {
  const auto [fraction, exponent] = split(x);
  const Coefficients parts = by_type(x, kLog10Of2F32, kLog10Of2F64);
  const Value small =
      multiply_add(log_near_one(fraction), std::numbers::log10e, exponent * parts[1]);
  return with_log_limits(x, multiply_add(exponent, parts[0], small));
}

/// log(1 + x), or the logarithm of twice that in the lanes of `doubled`.
Value log1p(Value x, Value doubled = {}) {
  const Value sum = x + 1;
  const auto [fraction, exponent] = split(sum);
  // What the addition rounded away, times the logarithm's slope.
  const Value lost = (x - (sum - 1)) / sum;
  const Value twos = doubled ? where(doubled, exponent + 1, exponent) : exponent;
  const Value result = multiply_add(twos, ln2, log_near_one(fraction) + lost);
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

/// (e^|x| - 1) / 4, which is finite wherever sinh and cosh are.
Value quarter_expm1(Value x) {
  const Format& format = format_of(x);
  return shifted_expm1(min(abs(x), (format.bias + 2.25) * ln2), -2, format.ln2);
}

// (e + e / (e + 1)) / 2 for e = expm1 |x|, in which nothing cancels.
Value sinh(Value x) {
  const Value quarter = quarter_expm1(x);
  const Value result = multiply_add(quarter / (quarter + 0.25), 0.5, quarter + quarter);
  return where(abs(x) < 0.25 / format_of(x).whole(), x, flip_sign(result, sign_bit(x)));
}

Value cosh(Value x) {
  const Value quarter = quarter_expm1(x) + 0.25;
  return max(multiply_add(quarter, 2, 0.125 / quarter), 1);
}

/// From here on, asinh x and acosh x round as log(2 (1 + x)) does. The square is still finite.
Value is_huge(Value x) { return x > 16 * format_of(x).whole(); }

Value asinh(Value x) {
  const Value size = abs(x);
  const Value square = size * size;
  const Value rise = size + (square / (sqrt(square + 1) + 1));
  return flip_sign(log1p(where(is_huge(size), size, rise), is_huge(size)), sign_bit(x));
}

Value acosh(Value x) {
  const Value above = x - 1;
  const Value rise = above + sqrt(multiply_add(above, above, above + above));
  return where(x < 1, kNan, log1p(where(is_huge(x), x, rise), is_huge(x)));
}

Value atanh(Value x) {
  const Value size = abs(x);
  const Value twice = size + size;
  const Value rise = twice + (twice * size / (1 - size));
  return where(size > 1, kNan, flip_sign(log1p(rise) * 0.5, sign_bit(x)));
}

// Scaled by a power of two, the larger square neither overflows nor loses bits.
Value hypot(Value x, Value y) {
  const int bias = format_of(x).bias;
  const auto passes = [&](double limit) { return (abs(x) > limit) | (abs(y) > limit); };
  const Value large = passes(std::ldexp(1, 4 * bias / 10));
  const Value usual = passes(std::ldexp(1, -4 * bias / 10));
  const auto scale = [&](int power) {
    return where(large, std::ldexp(1, -power), where(usual, 1, real_like(x, std::ldexp(1, power))));
  };
  const Value inward = scale(7 * bias / 10);
  const Value a = x * inward;
  const Value b = y * inward;
  const Value result = sqrt(multiply_add(a, a, b * b)) * scale(-7 * bias / 10);
  return where((abs(x) == kInfinity) | (abs(y) == kInfinity), kInfinity, result);
}

// A polynomial's guess, and one step of Newton's method, which makes the roots of cubes exact.
Value cbrt(Value x) {
  const Format& format = format_of(x);
  const auto [fraction, exponent] = split(abs(x));
  const double rounder = format.rounder(format.bias);
  const Value rounded = multiply_add(exponent, 1.0 / 3, rounder);
  const Value rest = multiply_add(rounded - rounder, -3, exponent);
  // 2^rest and its cube root, as the parabolas through their values at -1, 0 and 1.
  constexpr double kRoot = 1.2599210498948732;
  constexpr std::array kPowers = {1.0, 0.75, 0.25};
  constexpr std::array kRoots = {1.0, (kRoot - (1 / kRoot)) / 2, ((kRoot + (1 / kRoot)) / 2) - 1};
  const Value cube = (fraction + 1) * polynomial(rest, kPowers);
  const Value guess =
      polynomial(fraction, by_type(x, kCbrtF32, kCbrtF64)) * polynomial(rest, kRoots);
  const Value root = multiply_add((cube / (guess * guess)) - guess, 1.0 / 3, guess);
  const Value is_ordinary = (abs(x) > 0) & (abs(x) < kInfinity);
  return where(is_ordinary, flip_sign(root * power_of_two(rounded), sign_bit(x)), x);
}

// e^(small - x^2) / (1 + x). The exponent is kept in two parts until its whole powers of two are
// out.
Value erfc(Value x) {
  const Format& format = format_of(x);
  const Value size = min(abs(x), x.type == f32 ? kErfcLimitF32 : kErfcLimitF64);
  const Value u = size / (size + 3);
  // With half of the bits, its square is exact.
  const Value head =
      reinterpret(x.type, bits_of(size) & -(std::int64_t{1} << ((format.fraction_bits + 2) / 2)));
  const Value large = -(head * head);
  const Value small = multiply_add(u, polynomial(u - 0.5, by_type(x, kErfcF32, kErfcF64)),
                                   (head - size) * (head + size));
  const double rounder = format.rounder(2 * format.bias);
  const Value rounded = multiply_add(large + small, log2e, rounder);
  const Value n = rounded - rounder;
  const Value r = multiply_add(n, -format.ln2[0], large) + multiply_add(n, -format.ln2[1], small);
  const Value power = multiply_add(r * r, polynomial(r, format.expm1), r) + 1;
  const Value tail = scale_in_halves(power / (size + 1), rounded);
  return where(x < 0, 2 - tail, tail);
}

Value lgamma(Value x) {
  const auto [fraction, exponent] = split(x);
  const Value near_one = log_near_one(fraction);
  // Up to 4, the zeros at 1 and 2 are factors. Below a half, this is lgamma(x + 1).
  const Value is_small = x < 0.5;
  const Value shift = where(is_small, 1, real_like(x, 0));
  // The addition makes the zero at 1 positive.
  const Value zeros = multiply_add(x - (1 - shift), x - (2 - shift), real_like(x, 0));
  const Value u = (x - (1.5 - shift)) / (x + (shift + 1.5));
  const Value middle =
      multiply_add(zeros, polynomial(u, by_type(x, kLgammaF32, kLgammaF64)), zeros * 0.5);
  const Value low = where(is_small, middle - multiply_add(exponent, ln2, near_one), middle);

  // Stirling's series.
  constexpr double kConstant = 0.41893853320467274;
  const Value inverse = 1 / min(x, format_of(x).whole());
  const Value rest =
      multiply_add(inverse, polynomial(inverse * inverse, by_type(x, kStirlingF32, kStirlingF64)),
                   real_like(x, kConstant));
  const Coefficients parts = format_of(x).ln2;
  const Value log_less_one =
      multiply_add(exponent, parts[0], -1) + multiply_add(exponent, parts[1], near_one);
  const Value result = where(x < 4, low, multiply_add(x - 0.5, log_less_one, rest));

  // Among the poles are zeros, near which the reflection formula cancels.
  Builder& builder = *x.builder;
  // glibc's lgamma_r passes 4 ULP. AArch64's long double would need the compiler's own library.
  const bool widens = x.type == f64 && builder.target().isa != Isa::neon;
  const std::string_view name = widens ? "lgammal_r" : "lgamma_r";
  const Value reflected = x <= real_like(x, 0);
  const Variable value = builder.variable(result);
  builder.rarely(builder.any(reflected), [&] {
    builder.set(value, where(reflected, cast(x.type, call_library(name, cast(f64, x))), result));
  });
  return builder.get(value);
}

Value erf(Value x) {
  if (x.type == f64) return call_library("erf", x);
  // log(1 - erf(x)) is nearly a parabola, so one polynomial serves the whole range.
  const Value bounded = min(abs(x), kErfLimit);
  return copy_sign(saturating_expm1(bounded * polynomial(bounded, kErfF32)), x);
}

}  // namespace
}  // namespace math

using namespace math;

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
    case Op::tan: return tan(x);
    case Op::asin: return asin(x);
    case Op::acos: return acos(x);
    case Op::atan: return atan(x);
    case Op::sinh: return sinh(x);
    case Op::cosh: return cosh(x);
    case Op::asinh: return asinh(x);
    case Op::acosh: return acosh(x);
    case Op::atanh: return atanh(x);
    case Op::cbrt: return cbrt(x);
    case Op::log10: return log10(x);
    case Op::erfc: return erfc(x);
    case Op::lgamma: return lgamma(x);
    case Op::hypot: return hypot(x, y);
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
