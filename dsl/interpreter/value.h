// The interpreter's scalars: each is the reference's value with a bound on what a schedule may make
// of it. The bounds follow from the freedoms that docs/language.md lists under "Floats".
#pragma once

#include <cstdint>
#include <limits>

#include "ir/expr.h"

namespace kiln::ir {

/// The error of a value about which nothing can be said: it hangs on a comparison, an argmax, an
/// overflow or the like that could go either way.
inline constexpr double kUnstable = std::numeric_limits<double>::infinity();

struct Value {
  /// The value is `real` for a float type, and `integer` for any other. The other field is 0.
  double real = 0;
  std::int64_t integer = 0;
  /// A legal schedule's result is within this of the value. It is 0 or kUnstable for an infinity,
  /// a NaN or a bool.
  double error = 0;
  /// A zero whose sign a schedule may change.
  bool either_zero = false;
  /// It is a `max_over`, or arithmetic on one, so its exponential may be a weight of a softmax.
  bool follows_maximum = false;
  /// How much further off it may be as a term of a sum, or as a factor of one. A sum may fuse its
  /// terms' products, move their scales and stream their exponentials.
  double slack = 0;
  /// An element has one value. So inexact values with the same identity have the same bits,
  /// whatever those are. 0 says nothing.
  std::uint64_t identity = 0;
  /// A NaN that came of adding -inf. As a score of a softmax, it may be skipped.
  bool is_masked_nan = false;

  [[nodiscard]] bool unstable() const { return error == kUnstable; }
  [[nodiscard]] Value as_term() const { return {real, integer, error + slack, either_zero}; }
};

/// What the bounds need to know of one operation.
struct Operation {
  Op op;
  DType type;
  DType operand_type;
  /// It is part of a combiner that may be regrouped, so it may meet other partial results.
  bool in_combiner = false;
  /// As in InterpreterOptions.
  bool tf32 = false;
  bool fast_math = false;
  /// Its place in the program. The same operands give the same bits there.
  std::uint64_t site = 0;
};

/// Any elementwise operation but those that guard. A unary one is given its operand twice.
Value apply(const Operation& operation, const Value& a, const Value& b, const Value& c = {});

/// An identity that stands for both of these, and is never 0.
std::uint64_t joint_identity(std::uint64_t a, std::uint64_t b);

/// `chosen`, with an error that also covers `other`.
Value hull(Value chosen, const Value& other, DType type);

/// A float result that was computed wider, rounded to `type`. `error` is what it had before, and
/// `roundings` how many half-units in the last place a schedule may add.
Value rounded(DType type, long double wide, double error, double roundings);

/// The value of the lowest bit that is set in a finite number other than 0.
double lowest_bit(double x);

/// Properties of a float type.
struct FloatFormat {
  /// Half the distance from 1 to the next value.
  double roundoff;
  double smallest;
  double smallest_normal;
  double largest;
};
const FloatFormat& format_of(DType type);

}  // namespace kiln::ir
