#include "ir/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/fail.h"
#include "support/half.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

std::int64_t unwrapped(Op op, int width, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  const auto is_rounded_up = [&] { return a % b != 0 && (a < 0) != (b < 0); };
  switch (op) {
    case Op::neg: return static_cast<std::int64_t>(0 - x);
    case Op::abs: return static_cast<std::int64_t>(a < 0 ? 0 - x : x);
    case Op::add: return static_cast<std::int64_t>(x + y);
    case Op::sub: return static_cast<std::int64_t>(x - y);
    case Op::mul: return static_cast<std::int64_t>(x * y);
    // The hardware traps on the lowest value divided by -1, as it does on 0.
    case Op::div:
      if (b == 0 || b == -1) return static_cast<std::int64_t>(x * y);
      return (a / b) - (is_rounded_up() ? 1 : 0);
    case Op::mod:
      if (b == 0 || b == -1) return 0;
      return (a % b) + (is_rounded_up() ? b : 0);
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::shift_left: return static_cast<std::int64_t>(x << (y % width));
    case Op::shift_right: return a >> (y % width);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::bit_not: return ~a;
    case Op::popcount: return std::popcount(x << (64 - width));
    default: internal_error(fmt::format("{} is not integer arithmetic", name_of(op)));
  }
}

// Where it differs from the signed operation.
std::optional<std::uint64_t> unsigned_result(Op op, int width, std::uint64_t x, std::uint64_t y) {
  switch (op) {
    case Op::abs: return x;
    case Op::div: return y == 0 ? 0 : x / y;
    case Op::mod: return y == 0 ? 0 : x % y;
    case Op::min: return std::min(x, y);
    case Op::max: return std::max(x, y);
    case Op::shift_right: return x >> (y % width);
    default: return std::nullopt;
  }
}

// std::lgamma also writes the global `signgam`, on which threads would race.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}
long double log_gamma(long double x) {
  int sign = 0;
  return lgammal_r(x, &sign);
}

template <int kArity, typename Real>
Real call(const auto& function, Real x, Real y) {
  static_assert(kArity == 1 || kArity == 2, "a math function has one or two operands");
  if constexpr (kArity == 1) {
    return function(x);
  } else {
    return function(x, y);
  }
}

template <typename Real>
Real c_library_value(Op op, Real x, Real y) {
  if (op == Op::lgamma) return log_gamma(x);
  switch (op) {
#define KILN_MATH(name, code, arity, ...) \
  case Op::name: return call<arity>([](auto... operands) { return std::name(operands...); }, x, y);
#include "ir/ops.def"
    default: internal_error(fmt::format("{} is not a math function", name_of(op)));
  }
}

}  // namespace

double round_to(DType type, long double value) {
  if (type == f64) return static_cast<double>(value);
  if (type == f32 || value == 0 || !std::isfinite(value)) return static_cast<float>(value);
  const int fraction_bits = type == f16 ? 10 : 7;
  const int max_exponent = type == f16 ? 15 : 127;
  const int spacing = std::max(std::ilogb(value), 1 - max_exponent) - fraction_bits;
  const long double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -spacing)), spacing);
  const bool overflows = std::fabs(rounded) >= std::ldexp(2.0L, max_exponent);
  return static_cast<double>(overflows ? rounded * HUGE_VALL : rounded);
}

std::int64_t wrap_to(DType type, std::int64_t value) {
  if (type == i64 || type == u64) return value;
  if (type == i32) return static_cast<std::int32_t>(value);
  if (type == boolean) return value != 0 ? 1 : 0;
  const std::int64_t lowest = lowest_integer(type);
  const std::int64_t mask = highest_integer(type) - lowest;
  return (((value & mask) - lowest) & mask) + lowest;
}

std::int64_t integer_arithmetic(Op op, DType type, std::int64_t a, std::int64_t b) {
  const int width = type == i64 || type == u64 ? 64 : 32;
  if (is_wide_unsigned(type)) {
    if (const auto result = unsigned_result(op, width, a, b))
      return static_cast<std::int64_t>(*result);
  }
  return wrap_to(type, unwrapped(op, width, a, b));
}

std::int64_t bits_of_float(DType type, double value) {
  if (type == f64) return std::bit_cast<std::int64_t>(value);
  if (type == f32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return type == f16 ? to_f16(value) : to_bf16(value);
}

double float_of_bits(DType type, std::int64_t bits) {
  if (type == f64) return std::bit_cast<double>(bits);
  if (type == f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const auto half = static_cast<std::uint16_t>(bits);
  return type == f16 ? from_f16(half) : from_bf16(half);
}

double math_function(Op op, double x, double y) { return c_library_value(op, x, y); }
long double math_function(Op op, long double x, long double y) { return c_library_value(op, x, y); }

}  // namespace kiln::ir
