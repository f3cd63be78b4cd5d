#include "dsl/interpreter/value.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ir/philox.h"
#include "ir/scalar.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

// In half-units in the last place. Each counts the reference's own rounding too.
constexpr double kBasicRoundings = 2;
constexpr double kReciprocalRoundings = 4;
constexpr double kFunctionRoundings = 10;

constexpr double kLeastWeight = 0x1p-100;

// What a schedule may do to an operation.
enum class Freedom : std::uint8_t {
  none,      ///< It rounds as it is written.
  rounding,  ///< It may be fused with another, or divide by a reciprocal.
  term,      ///< It is in a term of a sum, whose scales may move and whose zeros may be skipped.
};

// An operation, with the freedom under which its result is wanted.
struct Case : Operation {
  Freedom freedom;

  [[nodiscard]] bool in_term() const { return freedom == Freedom::term; }
  /// Whether exact operands give IEEE 754's bits.
  [[nodiscard]] bool is_strict(const auto&... operands) const {
    return freedom == Freedom::none && ((operands.error == 0) && ...);
  }
};

Value unstable_if(bool condition, Value value) {
  if (condition) value.error = kUnstable;
  return value;
}

// How far apart two results are. Unlike infinities and NaNs are infinitely far.
double distance(long double a, long double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? static_cast<double>(std::fabs(a - b)) : kUnstable;
}

// A long double holds any integer as well as any float.
long double number(const Value& value, DType type) {
  return is_float(type) ? value.real : number_of(type, value.integer);
}

// The ends of a float's range of results.
std::array<double, 2> ends(const Value& x) {
  if (x.error == 0) return {x.real, x.real};
  return {std::nextafter(x.real - x.error, -kUnstable),
          std::nextafter(x.real + x.error, kUnstable)};
}

// How far a monotonic function moves over that range.
double spread(const Value& x, const auto& function) {
  if (x.error == 0) return 0;
  const auto centre = static_cast<long double>(function(x.real));
  const auto [low, high] = ends(x);
  return std::max(distance(function(low), centre), distance(function(high), centre));
}

bool may_be_zero(const Value& x) { return std::fabs(x.real) <= x.error; }
bool finite(const Value& a, const Value& b) {
  return std::isfinite(a.real) && std::isfinite(b.real);
}

// A double has more than twice the digits of an f32, so rounding to both is as good as once.
Value add(const Case& operation, const Value& a, const Value& b) {
  const DType type = operation.type;
  const double sum = a.real + b.real;
  if (!finite(a, b) || operation.is_strict(a, b)) return {.real = round_to(type, sum)};
  const double error = a.error + b.error;
  const bool exact = error == 0 && sum - a.real == b.real && sum - b.real == a.real &&
                     (type == f64 || static_cast<float>(sum) == sum);
  return exact ? Value{.real = sum} : rounded(type, sum, error, kBasicRoundings);
}

Value multiply(const Case& operation, const Value& a, const Value& b) {
  const double product = a.real * b.real;
  if (operation.is_strict(a, b)) return {.real = round_to(operation.type, product)};
  if (!finite(a, b)) {
    // A sum may skip a term with a zero factor, and may apply an infinite scale only at its end.
    const Value& other = std::isfinite(a.real) ? a : b;
    const bool has_zero = may_be_zero(other);
    return unstable_if(
        operation.in_term() ? has_zero || std::isinf(product) : has_zero && other.error > 0,
        {.real = product});
  }
  const double error =
      (std::fabs(a.real) * b.error) + (std::fabs(b.real) * a.error) + (a.error * b.error);
  const auto is_zero = [](const Value& x) { return x.real == 0 && x.error == 0; };
  if (operation.tf32 && operation.in_term() && operation.type == f32 && !is_zero(a) &&
      !is_zero(b)) {
    // Each operand keeps 11 bits, whether it is rounded or cut off.
    return rounded(f32, product, error + (0x1p-9 * (std::fabs(product) + error)), kBasicRoundings);
  }
  const bool exact = is_zero(a) || is_zero(b) ||
                     (a.error + b.error == 0 && std::isnormal(product) &&
                      (operation.type == f64 ? std::fma(a.real, b.real, -product) == 0
                                             : static_cast<float>(product) == product));
  return exact ? Value{.real = product} : rounded(operation.type, product, error, kBasicRoundings);
}

Value fused_multiply_add(const Case& operation, const Value& a, const Value& b, const Value& c) {
  const auto single = [](const Value& x) { return static_cast<float>(x.real); };
  const double result = operation.type == f64 ? std::fma(a.real, b.real, c.real)
                                              : std::fma(single(a), single(b), single(c));
  if (operation.is_strict(a, b, c)) return {.real = result};
  const Value apart = add(operation, multiply(operation, a, b), c);
  return {.real = result, .error = apart.error + distance(result, apart.real)};
}

Value divide(const Case& operation, const Value& a, const Value& b) {
  const FloatFormat& format = format_of(operation.type);
  const double quotient = a.real / b.real;
  const double divisor = std::fabs(b.real);
  if (std::isnan(a.real) || std::isnan(b.real)) return {.real = quotient};
  if (b.real == 0 && b.error == 0) {
    const bool unsure = (a.error > 0 && may_be_zero(a)) || (b.either_zero && a.real != 0);
    return unstable_if(unsure || operation.in_term(), {.real = quotient});
  }
  if (operation.is_strict(a, b)) return {.real = round_to(operation.type, quotient)};
  // The reciprocal of a subnormal divisor may overflow, and that of a huge one be subnormal.
  const bool by_reciprocal = operation.fast_math || operation.in_combiner;
  if (divisor - b.error < (by_reciprocal ? format.smallest_normal : format.smallest)) {
    return {.real = round_to(operation.type, quotient), .error = kUnstable};
  }
  if (!finite(a, b)) return {.real = quotient};
  const double error = ((a.error + (std::fabs(quotient) * b.error)) / (divisor - b.error)) +
                       (by_reciprocal ? std::fabs(a.real) * format.smallest : 0);
  return rounded(operation.type, quotient, error,
                 operation.freedom == Freedom::none ? kBasicRoundings : kReciprocalRoundings);
}

Value modulo(DType type, const Value& a, const Value& b) {
  double rest = std::fmod(a.real, b.real);
  if (rest == 0) {
    rest = std::copysign(0.0, b.real);
  } else if ((rest < 0) != (b.real < 0)) {
    rest = round_to(type, rest + b.real);
  }
  return unstable_if(a.error + b.error > 0, {.real = rest});
}

Value extreme(Op op, const Value& a, const Value& b) {
  const bool first = std::isnan(a.real) || (op == Op::max ? a.real > b.real : a.real < b.real);
  Value result = first ? a : b;
  if (finite(a, b) && std::fabs(a.real - b.real) <= a.error + b.error) {
    result.error = std::max(a.error, b.error);
    result.identity = 0;
  }
  return result;
}

template <typename Wide>
Wide float_function(Op op, Wide x, Wide y) {
  switch (op) {
    case Op::floor: return std::floor(x);
    case Op::ceil: return std::ceil(x);
    case Op::round: return std::nearbyint(x);
    case Op::trunc: return std::trunc(x);
    case Op::sqrt: return std::sqrt(x);
    default: return math_function(op, x, y);
  }
}

// Computed in a type that is wider than the operation's.
long double wide_value(const Operation& operation, double x, double y) {
  return operation.type == f64 ? float_function<long double>(operation.op, x, y)
                               : float_function(operation.op, x, y);
}

// Visits the points of x's range at which a function that is monotonic on each side of 0 has its
// extremes.
void for_each_extreme(const Value& x, const auto& visit) {
  const auto [low, high] = ends(x);
  visit(low);
  if (x.error > 0) visit(high);
  if (!may_be_zero(x) || (x.error == 0 && !x.either_zero)) return;
  visit(-0.0);
  visit(0.0);
}

// Between its poles tan rises. lgamma is convex, so it dips by no more than it rises at an end.
bool may_meet_pole(Op op, const Value& x) {
  const auto [low, high] = ends(x);
  if (op == Op::tan) return high - low > 1 || std::tan(low) > std::tan(high);
  return x.error > 0 && std::ceil(low) <= std::min(high, 0.0);
}

// How far a function moves from `centre` over its operands' ranges.
double function_spread(const Operation& operation, long double centre, const Value& x,
                       const Value& y) {
  if (x.error + y.error == 0 && !x.either_zero && !y.either_zero) return 0;
  if (traits(operation.op).curve == Curve::periodic) return x.error + y.error;
  if (traits(operation.op).curve == Curve::poles && may_meet_pole(operation.op, x))
    return kUnstable;
  double error = 0;
  for_each_extreme(x, [&](double first) {
    for_each_extreme(y, [&](double second) {
      error = std::max(error, distance(wide_value(operation, first, second), centre));
    });
  });
  return error;
}

// A function's result, whose exact values over its operands' ranges are within `error` of `wide`.
Value function_result(DType type, long double wide, double error, double roundings) {
  // Past any doubt an overflow gives infinity, as in the C library.
  const bool overflows = std::fabs(wide) > (format_of(type).largest * 1.001L) + error;
  if (overflows || !std::isfinite(wide)) {
    return unstable_if(error == kUnstable, {.real = round_to(type, wide)});
  }
  return rounded(type, wide, error, roundings);
}

Value unary_function(const Case& operation, const Value& x) {
  const Op op = operation.op;
  const DType type = operation.type;
  if (op == Op::sqrt && x.error == 0 && !operation.in_combiner)
    return {.real = round_to(type, std::sqrt(x.real))};
  const long double wide = wide_value(operation, x.real, 0);
  const double error = function_spread(operation, wide, x, {});
  const double result = round_to(type, wide);
  if (class_of(op) == OpClass::rounding) return {.real = result, .error = error};

  // Such as exp(0) and tanh(inf), which every implementation gets exactly. acos(0) is not one.
  const bool is_special = (x.real == 0 || !std::isfinite(x.real)) &&
                          (wide == 0 || std::fabs(wide) == 1 || !std::isfinite(wide));
  const bool is_exact_root = op == Op::sqrt && std::fma(result, result, -x.real) == 0;
  if ((is_special || is_exact_root) && x.error + error == 0) return {.real = result};
  // Near its negative zeros, a GPU's lgamma has only a small absolute error.
  const double cancelled = op == Op::lgamma && x.real < -2 && x.real > -24 ? 0x1p-44 : 0;
  if (!operation.in_term())
    return function_result(type, wide, error + cancelled, kFunctionRoundings);
  // A streamed exp(x - m) is a product of exponentials whose arguments round differently, and a
  // tiny one may count as 0.
  const double flushed = type == f32 && result - error < kLeastWeight ? result : 0;
  return function_result(type, wide, std::max(error, flushed),
                         kFunctionRoundings + std::min(3 * std::fabs(x.real), 3e3));
}

Value binary_function(const Case& operation, const Value& x, const Value& y) {
  const long double wide = wide_value(operation, x.real, y.real);
  return function_result(operation.type, wide, function_spread(operation, wide, x, y),
                         kFunctionRoundings);
}

// Whether every schedule and every device give it the same sign bit.
bool has_sure_sign(const Value& x) {
  return !std::isnan(x.real) && !x.either_zero && (x.error == 0 || !may_be_zero(x));
}

// No Curve describes it: with a negative base, it has a value only at whole exponents.
Value power(DType type, const Value& x, const Value& y) {
  const auto function = [](long double base, double exponent) { return std::pow(base, exponent); };
  const long double wide = function(x.real, y.real);
  const bool unsure = (may_be_zero(x) && (x.error > 0 || x.either_zero) && y.real <= y.error) ||
                      (x.real <= x.error && y.error > 0);
  double error = unsure ? kUnstable : 0;
  if (x.error + y.error > 0) {
    if (may_be_zero(x)) error = std::max(error, distance(wide, 0));
    for (const double base : ends(x)) {
      for (const double exponent : ends(y)) {
        error = std::max(error, distance(function(base, exponent), wide));
      }
    }
  }
  return function_result(type, wide, error, kFunctionRoundings);
}

// In a combiner, a result that is exact only by luck says nothing about other orders. It counts as
// exact if the operands leave bits to spare, as small integers do.
Value doubted_in_combiner(const Operation& operation, const Value& a, const Value& b,
                          Value result) {
  if (!operation.in_combiner || result.error > 0 || !finite(a, b)) return result;
  const double roundoff = format_of(operation.type).roundoff;
  const auto is_short = [&](double x) {
    return x == 0 || std::fabs(x) * roundoff * 256 < lowest_bit(x);
  };
  if (is_short(a.real) && is_short(b.real)) return result;
  const double cancelled = operation.op == Op::mul ? 0 : std::fabs(a.real) + std::fabs(b.real);
  return rounded(operation.type, result.real, cancelled * roundoff, kBasicRoundings);
}

Value float_arithmetic(const Case& operation, const Value& a, const Value& b, const Value& c) {
  const auto doubted = [&](const Value& x) { return doubted_in_combiner(operation, a, b, x); };
  switch (operation.op) {
    case Op::neg: return {.real = -a.real, .error = a.error};
    case Op::abs: return {.real = std::fabs(a.real), .error = a.error};
    case Op::add: return doubted(add(operation, a, b));
    case Op::sub: return doubted(add(operation, a, {.real = -b.real, .error = b.error}));
    case Op::mul: return doubted(multiply(operation, a, b));
    case Op::fma: return fused_multiply_add(operation, a, b, c);
    case Op::div: return divide(operation, a, b);
    case Op::mod: return modulo(operation.type, a, b);
    case Op::min:
    case Op::max: return extreme(operation.op, a, b);
    case Op::copysign:
      return unstable_if(!has_sure_sign(b),
                         {.real = std::copysign(a.real, b.real), .error = a.error});
    case Op::pow: return power(operation.type, a, b);
    default:
      return traits(operation.op).arity == 1 ? unary_function(operation, a)
                                             : binary_function(operation, a, b);
  }
}

// An integer that came from an inexact float. Its error holds only while it cannot wrap.
Value inexact_integer(DType type, std::int64_t value, double error) {
  const auto centre = static_cast<double>(number_of(type, value));
  const bool may_wrap = centre - error < static_cast<double>(lowest_integer(type)) ||
                        centre + error > static_cast<double>(highest_number(type));
  return {.integer = value, .error = error > 0 && may_wrap ? kUnstable : error};
}

Value integer_result(Op op, DType type, const Value& a, const Value& b) {
  const std::int64_t value = integer_arithmetic(op, type, a.integer, b.integer);
  if (a.error + b.error == 0) return {.integer = value};
  if (op == Op::add || op == Op::sub) return inexact_integer(type, value, a.error + b.error);
  const bool contracts = op == Op::min || op == Op::max || op == Op::neg || op == Op::abs;
  return inexact_integer(type, value, contracts ? std::max(a.error, b.error) : kUnstable);
}

Value comparison(Op op, DType type, const Value& a, const Value& b) {
  const long double x = number(a, type);
  const long double y = number(b, type);
  bool result = x != y;
  if (op == Op::less) result = x < y;
  if (op == Op::less_equal) result = x <= y;
  if (op == Op::equal) result = x == y;
  const double error = a.error + b.error;
  return unstable_if(error > 0 && std::fabs(x - y) <= error, {.integer = result ? 1 : 0});
}

Value cast_to_float(const Case& operation, const Value& x) {
  const DType type = operation.type;
  const long double wide = number(x, operation.operand_type);
  const double result = round_to(type, wide);
  if (x.error == 0 && distance(result, wide) == 0) return {.real = result};
  // A scale may be moved across a narrowing cast, which then rounds another number.
  const bool may_round_otherwise = operation.in_term() && size_of(type) == 2;
  if (may_round_otherwise || (!is_float(operation.operand_type) && x.error > 0)) {
    return rounded(type, wide, x.error, kBasicRoundings);
  }
  return {.real = result, .error = spread(x, [&](double at) { return round_to(type, at); })};
}

Value cast(const Case& operation, const Value& x) {
  const DType type = operation.type;
  if (is_float(type)) return cast_to_float(operation, x);
  if (type == boolean) return comparison(Op::not_equal, operation.operand_type, x, {});
  if (!is_float(operation.operand_type)) {
    return inexact_integer(type, wrap_to(type, x.integer), x.error);
  }
  const auto convert = [&](double at) { return number_of(type, saturate_to(type, at)); };
  return {.integer = saturate_to(type, x.real), .error = spread(x, convert)};
}

// The bits of a NaN differ between devices.
Value bitcast(const Operation& operation, const Value& x) {
  const DType from = operation.operand_type;
  const DType type = operation.type;
  const std::int64_t bits = is_float(from) ? bits_of_float(from, x.real) : x.integer;
  return unstable_if(x.error > 0 || !has_sure_sign(x),
                     is_float(type) ? Value{.real = float_of_bits(type, bits)}
                                    : Value{.integer = wrap_to(type, bits)});
}

Value compute(const Case& operation, const Value& a, const Value& b, const Value& c) {
  const Op op = operation.op;
  Value result;
  if (op == Op::cast) {
    result = cast(operation, a);
    // In another order, what a combiner widens is a partial result, which was rounded while narrow.
    if (operation.in_combiner && operation.operand_type == f32 && operation.type == f64) {
      const Operation narrow{Op::mul, f32, f32, true};
      result.error = std::max(result.error, doubted_in_combiner(narrow, a, a, a).error);
    }
  } else if (op == Op::bitcast) {
    result = bitcast(operation, a);
  } else if (op == Op::random_bits) {
    const std::uint64_t bits = random_bits(operation.type, a.integer, b.integer, c.integer);
    result =
        unstable_if(a.error + b.error + c.error > 0, {.integer = static_cast<std::int64_t>(bits)});
  } else if (op == Op::logical_not) {
    result.integer = 1 - a.integer;
  } else if (operation.type == boolean) {
    result = comparison(op, operation.operand_type, a, b);
  } else if (is_float(operation.type)) {
    result = float_arithmetic(operation, a, b, c);
  } else {
    result = integer_result(op, operation.type, a, b);
  }
  if (a.unstable() || b.unstable() || c.unstable()) {
    result.error = kUnstable;
    result.identity = 0;
  }
  result.either_zero = result.real == 0 && (a.either_zero || b.either_zero || c.either_zero ||
                                            a.error + b.error + c.error > 0);
  return result;
}

// Whether the result is the same whichever value the one element that is both operands has.
bool cancels(Op op, const Value& a, const Value& b) {
  if (a.identity == 0 || a.identity != b.identity || a.unstable()) return false;
  return op == Op::sub || is_comparison(op) || (op == Op::div && !may_be_zero(a));
}

bool is_scaling(Op op) { return op == Op::mul || op == Op::div || op == Op::neg || op == Op::cast; }

bool adds_mask(Op op, const Value& a, const Value& b) {
  if (op != Op::add && op != Op::sub) return false;
  const auto is_mask = [](double x) { return std::isinf(x) && x < 0; };
  const double addend = op == Op::add ? b.real : -b.real;
  return (is_mask(a.real) || is_mask(addend)) && !a.follows_maximum && !b.follows_maximum;
}

// The error of a float as a term. A sum may move scales through some operations, and stream others.
double error_in_term(const Operation& operation, const Value& a, const Value& b) {
  const Case in_term{operation, Freedom::term};
  if (is_scaling(operation.op)) return compute(in_term, a.as_term(), b.as_term(), {}).error;
  const bool is_weight = (operation.op == Op::exp || operation.op == Op::exp2) && a.follows_maximum;
  return is_weight ? compute(in_term, a, a, {}).error : 0;
}

std::uint64_t identity_of(const Operation& operation, std::initializer_list<Value> operands) {
  std::uint64_t identity = operation.site;
  for (const Value& x : operands) {
    const bool is_known = x.error == 0 && !x.either_zero;
    if (!is_known && x.identity == 0) return 0;
    identity = joint_identity(
        identity, is_known ? std::bit_cast<std::uint64_t>(x.real) + x.integer : x.identity);
  }
  return identity;
}

}  // namespace

const FloatFormat& format_of(DType type) {
  // In the order of DType.
  static constexpr std::array<FloatFormat, 4> kFormats = {{
      {0x1p-53, 0x1p-1074, 0x1p-1022, std::numeric_limits<double>::max()},
      {0x1p-24, 0x1p-149, 0x1p-126, std::numeric_limits<float>::max()},
      {0x1p-11, 0x1p-24, 0x1p-14, 65504},
      {0x1p-8, 0x1p-133, 0x1p-126, 0x1.fep127},
  }};
  return kFormats.at(static_cast<std::size_t>(type));
}

double lowest_bit(double x) {
  const double magnitude = std::fabs(x);
  const auto bits = std::bit_cast<std::uint64_t>(magnitude);
  const bool is_power_of_two = (bits << 12) == 0;
  return is_power_of_two ? magnitude : magnitude - std::bit_cast<double>(bits & (bits - 1));
}

Value rounded(DType type, long double wide, double error, double roundings) {
  const FloatFormat& format = format_of(type);
  const double result = round_to(type, wide);
  error += roundings * (((std::fabs(result) + error) * format.roundoff) + format.smallest);
  const bool in_range = std::fabs(result) + error <= format.largest;
  return {.real = result, .error = in_range ? error : kUnstable};
}

Value hull(Value chosen, const Value& other, DType type) {
  const double apart = distance(number(chosen, type), number(other, type));
  chosen.error = std::max(chosen.error, apart + other.error);
  chosen.either_zero = true;
  chosen.slack = std::max(chosen.slack, other.slack);
  chosen.identity = 0;
  return unstable_if(type == boolean && chosen.error > 0, chosen);
}

std::uint64_t joint_identity(std::uint64_t a, std::uint64_t b) {
  const std::array both = {a, b};
  return XXH3_64bits(both.data(), sizeof(both)) | 1;
}

Value apply(const Operation& operation, const Value& a, const Value& b, const Value& c) {
  const bool is_free = operation.fast_math || operation.in_combiner;
  if (!is_free && cancels(operation.op, a, b))
    return apply(operation, {a.real, a.integer}, {a.real, a.integer});
  Value result = compute({operation, is_free ? Freedom::rounding : Freedom::none}, a, b, c);
  const bool has_slack = is_float(operation.type) && !result.unstable();
  result.slack = has_slack ? std::max(error_in_term(operation, a, b) - result.error, 0.0) : 0;
  const bool is_linear =
      is_scaling(operation.op) || operation.op == Op::add || operation.op == Op::sub;
  result.follows_maximum = (a.follows_maximum || b.follows_maximum) && is_linear;
  result.is_masked_nan = std::isnan(result.real) && is_linear &&
                         (a.is_masked_nan || b.is_masked_nan || adds_mask(operation.op, a, b));
  if (is_free) {
    result.identity = 0;
  } else if (result.identity == 0 && (result.error > 0 || result.either_zero)) {
    result.identity = identity_of(operation, {a, b, c});
  }
  return result;
}

}  // namespace kiln::ir
