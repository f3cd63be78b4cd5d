#include "codegen/llvm/trigonometry.h"

#include <numbers>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/math_steps.h"

namespace kiln::cpu::math {
namespace {

using std::numbers::inv_pi;
using std::numbers::pi;

/// Beyond this, a rounded 2 / pi may misjudge an f32 angle by more than tan's polynomial allows.
constexpr double kLargestTanAngle = 0x1p17;

/// x - n pi. Without fused products, only a wider type keeps the bits that survive cancellation.
Value reduce_angle(Value x, Value n) {
  if (x.builder->state().has_fma) return subtract_multiple(x, n, format_of(x).pi);
  return cast(f32, subtract_multiple(cast(f64, x), cast(f64, n), kPiUnfused));
}

/// For x from 0 to 1.
Value small_atan(Value x) {
  const Value square = x * x;
  return multiply_add(x, square * polynomial(square, by_type(x, kAtanF32, kAtanF64)), x);
}

/// asin |x| where |x| is at most a half. Where it is `steep`, this is half of acos |x|.
Value folded_asin(Value x, Value steep) {
  const Value square = where(steep, multiply_add(abs(x), -0.5, 0.5), x * x);
  const Value sine = where(steep, sqrt(square), abs(x));
  return multiply_add(sine, square * polynomial(square, by_type(x, kAsinF32, kAsinF64)), sine);
}

}  // namespace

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

Value tan(Value x) {
  if (x.type == f64 && !x.builder->state().has_fma) return call_library("tan", x);
  const Format& format = format_of(x);
  const Value angle = abs(x);
  const Value rounded = multiply_add(angle, 2 * inv_pi, format.whole());
  const Value r = reduce_angle(angle, (rounded - format.whole()) * 0.5);
  const Value square = r * r;
  const Value near = multiply_add(square * r, polynomial(square, by_type(x, kTanF32, kTanF64)), r);
  const Value odd = (bits_of(rounded) & 1) != 0;
  const Value result = flip_sign(where(odd, -1 / near, near), sign_bit(x));
  const double largest = x.type == f32 ? kLargestTanAngle : format.largest_angle;
  return call_library_where(angle > largest, result, "tan", x);
}

Value asin(Value x) {
  const Value steep = abs(x) > 0.5;
  const Value angle = folded_asin(x, steep);
  return flip_sign(where(steep, multiply_add(angle, -2, pi / 2), angle), sign_bit(x));
}

Value acos(Value x) {
  const Value steep = abs(x) > 0.5;
  const Value angle = flip_sign(folded_asin(x, steep), sign_bit(x));
  const Value start = where(x < 0, pi, real_like(x, 0));
  return where(steep, multiply_add(angle, 2, start), (pi / 2) - angle);
}

Value atan(Value x) {
  const Value steep = abs(x) > 1;
  const Value angle = small_atan(where(steep, 1 / abs(x), abs(x)));
  return flip_sign(where(steep, (pi / 2) - angle, angle), sign_bit(x));
}

Value atan2(Value y, Value x) {
  if (x.type == f64) return call_library("atan2", y, x);
  // The angle to the nearer axis, whose tangent is at most 1. A NaN reaches it from either side.
  const Value rise = abs(y);
  const Value run = abs(x);
  const Value steep = run < rise;
  Value angle = small_atan(where(steep, run, rise) / where(steep, rise, run));
  // Two zeros and two infinities have an angle, though they have no quotient.
  angle = where(rise == run, where(run == 0, 0, real_like(x, pi / 4)), angle);
  angle = where(steep, (pi / 2) - angle, angle);
  // The sign bit decides, since -0 is on the left too.
  const Value left = bits_of(x) < bits_of(real_like(x, 0));
  return flip_sign(where(left, pi - angle, angle), sign_bit(y));
}

}  // namespace kiln::cpu::math
