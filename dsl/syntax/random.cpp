#include "dsl/syntax/random.h"

#include <cmath>
#include <numbers>
#include <span>

#include "dsl/syntax/normal_coefficients.h"
#include "ir/scalar.h"

namespace kiln::ast {
namespace {

using ir::Op;
using Coefficients = std::span<const double>;

struct Format {
  DType type;
  int width;
  int fraction_bits;
  Coefficients log2, above, below;
};

constexpr Format kSingle{f32, 32, 23, kLog2F32, kQuantileAboveF32, kQuantileBelowF32};
constexpr Format kDouble{f64, 64, 52, kLog2F64, kQuantileAboveF64, kQuantileBelowF64};

const Format& format_of(const ir::Expr& bits) { return bits->type == u32 ? kSingle : kDouble; }

ir::Expr apply(Op op, const ir::Expr& a, const ir::Expr& b) {
  return ir::make(op, a->type, {a, b});
}
ir::Expr with_integer(Op op, const ir::Expr& a, std::int64_t b) {
  return apply(op, a, ir::integer(b, a->type));
}
ir::Expr with_real(Op op, const ir::Expr& a, double b) {
  return apply(op, a, ir::real(b, a->type));
}
ir::Expr cast(DType type, const ir::Expr& a) { return ir::make(Op::cast, type, {a}); }
ir::Expr bitcast(DType type, const ir::Expr& a) { return ir::make(Op::bitcast, type, {a}); }

ir::Expr polynomial(const ir::Expr& x, Coefficients coefficients) {
  ir::Expr sum = ir::real(coefficients.back(), x->type);
  for (std::size_t n = coefficients.size() - 1; n-- > 0;)
    sum = ir::make(Op::fma, x->type, {sum, x, ir::real(coefficients[n], x->type)});
  return sum;
}

// -log2(count / 2^width), for an unsigned count other than 0.
ir::Expr surprise(const ir::Expr& count) {
  const Format& format = format_of(count);
  const DType type = format.type;
  // The count is mantissa * 2^exponent, with the mantissa between √½ and √2.
  const std::int64_t least = ir::bits_of_float(type, std::numbers::sqrt2 / 2);
  const ir::Expr moved = with_integer(Op::sub, bitcast(count->type, cast(type, count)), least);
  const ir::Expr fraction =
      with_integer(Op::bit_and, moved, (std::int64_t{1} << format.fraction_bits) - 1);
  const ir::Expr mantissa = bitcast(type, with_integer(Op::add, fraction, least));
  const ir::Expr exponent = cast(i32, with_integer(Op::shift_right, moved, format.fraction_bits));
  const ir::Expr whole = cast(type, apply(Op::sub, ir::integer(format.width, i32), exponent));
  const ir::Expr s =
      apply(Op::div, apply(Op::sub, ir::real(1, type), mantissa), with_real(Op::add, mantissa, 1));
  return ir::make(Op::fma, type, {s, polynomial(apply(Op::mul, s, s), format.log2), whole});
}

}  // namespace

ir::Expr uniform_from(const ir::Expr& bits) {
  const Format& format = format_of(bits);
  const int digits = format.fraction_bits + 1;
  const ir::Expr high = with_integer(Op::shift_right, bits, format.width - digits);
  return with_real(Op::mul, cast(format.type, high), std::ldexp(1, -digits));
}

// The inverse of the distribution function, which takes one word for each number and never
// branches. The lowest bit is the sign, and the others are the probability of a greater magnitude.
ir::Expr normal_from(const ir::Expr& bits) {
  const Format& format = format_of(bits);
  const ir::Expr w = surprise(with_integer(Op::bit_or, bits, 1));
  const ir::Expr magnitude =
      apply(Op::div, apply(Op::mul, w, polynomial(w, format.above)), polynomial(w, format.below));
  const ir::Expr sign = with_integer(Op::shift_left, bits, format.width - 1);
  return bitcast(format.type, apply(Op::bit_xor, bitcast(bits->type, magnitude), sign));
}

}  // namespace kiln::ast
