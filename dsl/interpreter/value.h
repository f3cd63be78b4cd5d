// The interpreter's scalars: each is the reference's value with a bound on what a schedule may make
// of it. The bounds follow from the freedoms that docs/language.md lists under "Floats".
#pragma once

#include <cstdint>
#include <limits>

#include "dsl/expr.h"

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

  [[nodiscard]] bool unstable() const { return error == kUnstable; }
};

/// What the bounds need to know of one operation.
struct Operation {
  Op op;
  DType type;
  DType operand_type;
  /// Its result is a term of a float sum, or a factor of one, so scales may be moved through it.
  bool in_term = false;
  /// It is part of a user's combiner, so a schedule may apply it to other partial results.
  bool in_combiner = false;
  /// As a product of f32 in a term, it may round its operands to TF32.
  bool tf32 = false;
};

/// Any operation from Op::cast to Op::erf, except those that guard. A unary one ignores `b`.
Value apply(const Operation& operation, const Value& a, const Value& b);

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
