/// @file
/// Scalar expressions: what stands on the right of `Y(i, j) = ...`. docs/language.md gives their
/// types and meaning. All of these classes are cheap, immutable handles.
#pragma once

#include <kiln/dtype.h>
#include <kiln/visibility.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <memory>
#include <numbers>
#include <optional>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

namespace kiln {

namespace ast {
struct Node;
struct Handles;
}  // namespace ast

/// The place in the caller's source that an error names. Leave such parameters out.
using Location = std::source_location;

/// Infinity, as a literal.
inline constexpr double inf = std::numeric_limits<double>::infinity();
/// The ratio of a circle's circumference to its diameter, as a literal.
using std::numbers::pi;

class Size;
class Index;

/// A scalar that may depend on sizes, indices and elements of tensors. It has no value until a
/// kernel runs, so it does not convert to bool: choose with `where`, not with `if` or `?:`.
class KILN_API Expr {
 public:
  /// An integer or `bool` literal. Whatever its width in C++, it takes the type of what it meets.
  template <std::integral T>
  Expr(T value, Location where = Location::current()) : Expr(literal(value, where)) {}
  /// A float literal. Whatever its width in C++, it takes the type of what it meets.
  template <std::floating_point T>
  Expr(T value) : Expr(real(static_cast<double>(value))) {}
  /// The value of a size, as an `i64`.
  Expr(const Size& size);
  /// The value of an index, as an `i64`.
  Expr(const Index& index);

  /// The type that a tensor defined as this expression has.
  [[nodiscard]] DType type() const;

 private:
  friend struct ast::Handles;
  explicit Expr(std::shared_ptr<const ast::Node> node) : node_(std::move(node)) {}

  template <std::integral T>
  static Expr literal(T value, Location where) {
    if constexpr (std::same_as<T, bool>) return truth(value);
    return integer(static_cast<std::int64_t>(value), std::unsigned_integral<T>, where);
  }
  static Expr truth(bool value);
  static Expr integer(std::int64_t bits, bool is_unsigned, Location where);
  static Expr real(double value);

  std::shared_ptr<const ast::Node> node_;
};

/// A length that is given when a program is compiled or called. A size is known by its name: two
/// Sizes of the same name are the same size.
class KILN_API Size {
 public:
  /// Declares a size. `declared` is the value to tune or time with, and the one used when nothing
  /// else gives any.
  explicit Size(std::string name, std::optional<std::int64_t> declared = std::nullopt,
                Location where = Location::current());

  /// The name that identifies it.
  [[nodiscard]] const std::string& name() const;

 private:
  friend class Expr;
  Expr value_;
};

/// A variable that runs from 0 to its extent, exclusive. Each Index that is constructed is a
/// different one, whatever its name.
class KILN_API Index {
 public:
  /// Declares an index. `extent` is integer arithmetic on sizes. A negative extent is empty.
  Index(std::string name, const Expr& extent, Location where = Location::current());

  /// The name that schedules and errors call it by.
  [[nodiscard]] const std::string& name() const;
  /// The number of values that it takes.
  [[nodiscard]] Expr extent() const;

 private:
  friend class Expr;
  Expr value_;
};

/// Anything that converts to an Expr, with the place where it was passed. It is only ever a
/// parameter: operators have no other way to learn their caller's line.
struct Operand {
  /// From an expression, a size, an index, an element or a float.
  template <std::convertible_to<Expr> T>
  Operand(const T& value, Location where = Location::current()) : value(value), where(where) {}
  /// From an integer or a `bool`.
  template <std::convertible_to<Expr> T>
    requires std::integral<T>
  Operand(const T& value, Location where = Location::current())
      : value(value, where), where(where) {}

  /// The operand.
  Expr value;
  /// The caller's line, for errors.
  Location where;
};

/// Negation.
KILN_API Expr operator-(const Operand& x);
/// Bitwise complement.
KILN_API Expr operator~(const Operand& x);
/// Logical negation. Any number other than 0 counts as true.
KILN_API Expr operator!(const Operand& x);
/// Addition. Integer overflow wraps.
KILN_API Expr operator+(const Operand& a, const Operand& b);
/// Subtraction. Integer overflow wraps.
KILN_API Expr operator-(const Operand& a, const Operand& b);
/// Multiplication. Integer overflow wraps.
KILN_API Expr operator*(const Operand& a, const Operand& b);
/// Division. On integers it floors, and dividing by zero gives 0.
KILN_API Expr operator/(const Operand& a, const Operand& b);
/// The remainder, which takes the divisor's sign. It works on floats too.
KILN_API Expr operator%(const Operand& a, const Operand& b);
/// Left shift. The count is taken modulo the width.
KILN_API Expr operator<<(const Operand& a, const Operand& b);
/// Right shift. The count is taken modulo the width.
KILN_API Expr operator>>(const Operand& a, const Operand& b);
/// Bitwise and.
KILN_API Expr operator&(const Operand& a, const Operand& b);
/// Bitwise or.
KILN_API Expr operator|(const Operand& a, const Operand& b);
/// Bitwise exclusive or.
KILN_API Expr operator^(const Operand& a, const Operand& b);
/// Whether `a` is less than `b`.
KILN_API Expr operator<(const Operand& a, const Operand& b);
/// Whether `a` is at most `b`.
KILN_API Expr operator<=(const Operand& a, const Operand& b);
/// Whether `a` is greater than `b`.
KILN_API Expr operator>(const Operand& a, const Operand& b);
/// Whether `a` is at least `b`.
KILN_API Expr operator>=(const Operand& a, const Operand& b);
/// Whether the two are equal.
KILN_API Expr operator==(const Operand& a, const Operand& b);
/// Whether the two differ.
KILN_API Expr operator!=(const Operand& a, const Operand& b);
/// Logical and. Reads in `b` need to be in bounds only where `a` is true.
KILN_API Expr operator&&(const Operand& a, const Operand& b);
/// Logical or. Reads in `b` need to be in bounds only where `a` is false.
KILN_API Expr operator||(const Operand& a, const Operand& b);

/// Chooses `a` where the condition holds, and `b` elsewhere. The reads in each need to be in bounds
/// only where it is chosen.
KILN_API Expr where(const Operand& condition, const Operand& a, const Operand& b);
/// Converts to `type`. Between floats it rounds to nearest even, and between integers it wraps.
/// From float to integer it goes toward zero, saturates, and takes NaN to 0.
KILN_API Expr cast(DType type, const Operand& x);
/// The bits of `x` as a value of `type`, which must be as wide as its own. Neither may be `bool`.
KILN_API Expr bitcast(DType type, const Operand& x);
/// The lesser of the two, or NaN if either is.
KILN_API Expr min(const Operand& a, const Operand& b);
/// The greater of the two, or NaN if either is.
KILN_API Expr max(const Operand& a, const Operand& b);
/// `min(max(x, low), high)`.
KILN_API Expr clamp(const Operand& x, const Operand& low, const Operand& high);
/// `a * b + c`, rounded once.
KILN_API Expr fma(const Operand& a, const Operand& b, const Operand& c);
/// `x` to the power of `exponent`, as a float.
KILN_API Expr pow(const Operand& x, const Operand& exponent);
/// The absolute value.
KILN_API Expr abs(const Operand& x);
/// -1, 0 or 1, as `x` is negative, zero or positive. It is NaN for a NaN.
KILN_API Expr sign(const Operand& x);
/// The magnitude of `x` with the sign bit of `y`, as a float.
KILN_API Expr copysign(const Operand& x, const Operand& y);
/// The number of bits that are set in an integer, at its own type's width.
KILN_API Expr popcount(const Operand& x);
/// Rounds down to a whole number.
KILN_API Expr floor(const Operand& x);
/// Rounds up to a whole number.
KILN_API Expr ceil(const Operand& x);
/// Rounds to the nearest whole number. Halves go to even.
KILN_API Expr round(const Operand& x);
/// Rounds toward zero to a whole number.
KILN_API Expr trunc(const Operand& x);
/// The square root.
KILN_API Expr sqrt(const Operand& x);
/// The reciprocal of the square root.
KILN_API Expr rsqrt(const Operand& x);
/// The cube root, which has the sign of `x`.
KILN_API Expr cbrt(const Operand& x);
/// `sqrt(x * x + y * y)`, with no overflow or underflow on the way.
KILN_API Expr hypot(const Operand& x, const Operand& y);
/// The exponential function.
KILN_API Expr exp(const Operand& x);
/// 2 to the power of `x`.
KILN_API Expr exp2(const Operand& x);
/// `exp(x) - 1`, accurate near 0.
KILN_API Expr expm1(const Operand& x);
/// The natural logarithm.
KILN_API Expr log(const Operand& x);
/// The logarithm to base 2.
KILN_API Expr log2(const Operand& x);
/// The logarithm to base 10.
KILN_API Expr log10(const Operand& x);
/// `log(1 + x)`, accurate near 0.
KILN_API Expr log1p(const Operand& x);
/// The sine of an angle in radians.
KILN_API Expr sin(const Operand& x);
/// The cosine of an angle in radians.
KILN_API Expr cos(const Operand& x);
/// The tangent of an angle in radians.
KILN_API Expr tan(const Operand& x);
/// The angle whose sine is `x`, from -pi/2 to pi/2.
KILN_API Expr asin(const Operand& x);
/// The angle whose cosine is `x`, from 0 to pi.
KILN_API Expr acos(const Operand& x);
/// The angle whose tangent is `x`, from -pi/2 to pi/2.
KILN_API Expr atan(const Operand& x);
/// The angle of the point (`x`, `y`) in radians, from -pi to pi, with the sign of `y`.
KILN_API Expr atan2(const Operand& y, const Operand& x);
/// The hyperbolic sine.
KILN_API Expr sinh(const Operand& x);
/// The hyperbolic cosine.
KILN_API Expr cosh(const Operand& x);
/// The hyperbolic tangent.
KILN_API Expr tanh(const Operand& x);
/// The inverse hyperbolic sine.
KILN_API Expr asinh(const Operand& x);
/// The inverse hyperbolic cosine.
KILN_API Expr acosh(const Operand& x);
/// The inverse hyperbolic tangent.
KILN_API Expr atanh(const Operand& x);
/// The error function.
KILN_API Expr erf(const Operand& x);
/// `1 - erf(x)`, accurate for large `x`.
KILN_API Expr erfc(const Operand& x);
/// The natural logarithm of the gamma function's absolute value.
KILN_API Expr lgamma(const Operand& x);
/// Whether `x` is a NaN.
KILN_API Expr isnan(const Operand& x);
/// Whether `x` is an infinity of either sign.
KILN_API Expr isinf(const Operand& x);
/// The logistic function, `1 / (1 + exp(-x))`.
KILN_API Expr sigmoid(const Operand& x);
/// `max(x, 0)`.
KILN_API Expr relu(const Operand& x);
/// `x * sigmoid(x)`.
KILN_API Expr silu(const Operand& x);
/// GELU in its exact form, `x * (1 + erf(x / sqrt(2))) / 2`.
KILN_API Expr gelu(const Operand& x);
/// GELU in its approximation by `tanh`, as GPT-2 uses it.
KILN_API Expr gelu_tanh(const Operand& x);

/// What a reduction runs over: `k`, `{r, s}` or a vector of indices. The reduction binds them
/// inside itself, hiding any outer use.
struct Indices {
  /// One index.
  Indices(const Index& index) : list{index} {}
  /// Several indices, in braces.
  Indices(std::initializer_list<Index> list) : list(list) {}
  /// Any number of indices.
  Indices(std::vector<Index> list) : list(std::move(list)) {}

  /// The indices, outermost first.
  std::vector<Index> list;
};

/// The sum of `x` over the indices, or 0 if they are empty.
KILN_API Expr sum(const Indices& over, const Operand& x);
/// The product of `x` over the indices, or 1 if they are empty.
KILN_API Expr prod(const Indices& over, const Operand& x);
/// The greatest `x` over the indices, or the type's lowest value if they are empty.
KILN_API Expr max_over(const Indices& over, const Operand& x);
/// The least `x` over the indices, or the type's highest value if they are empty.
KILN_API Expr min_over(const Indices& over, const Operand& x);
/// Whether `x` is true for some value of the indices.
KILN_API Expr any(const Indices& over, const Operand& x);
/// Whether `x` is true for every value of the indices.
KILN_API Expr all(const Indices& over, const Operand& x);
/// The first position of the greatest `x`, or of a NaN. It is -1 if the indices are empty. Several
/// indices count row-major.
KILN_API Expr argmax(const Indices& over, const Operand& x);
/// The first position of the least `x`, or of a NaN. It is -1 if the indices are empty. Several
/// indices count row-major.
KILN_API Expr argmin(const Indices& over, const Operand& x);
/// The sum of `x` from 0 up to and including `along`, which stays free.
KILN_API Expr cumsum(const Index& along, const Operand& x);
/// The values of `x` in rising order: `sort(j, x(j))` is the one of rank `j`, which stays free. The
/// sort is stable, -0 equals 0, and NaN comes last. `sort({r, j}, x(j))` binds `j` and gives the
/// value of rank `r`, or 0 if there are not so many. It costs far less if `r` is short.
KILN_API Expr sort(const Indices& along, const Operand& x);
/// Like `sort`, but it gives the position at which each value stood, or -1 if there is none.
KILN_API Expr argsort(const Indices& along, const Operand& x);

/// Several scalars, such as the state of a reduce() or a scan().
using Tuple = std::vector<Expr>;

/// Joins the states of two neighbouring runs of elements. It is called once, to build expressions
/// from its parameters, literals and sizes. It need not commute. It takes the elements one by one,
/// in order, unless algebra proves it associative or it is marked so.
using Combiner = std::function<Tuple(const Tuple& earlier, const Tuple& later)>;

/// Promises that `combine` is associative, so that its elements may be regrouped. The reduction or
/// scan refuses it if sample values show otherwise.
KILN_API Combiner associative(Combiner combine);

/// A reduction with your own combiner: `initial` combined with every element, in order. `initial`
/// need not be an identity.
KILN_API Tuple reduce(const Indices& over, const Tuple& element, const Tuple& initial,
                      const Combiner& combine, Location where = Location::current());

/// Like `reduce`, over the elements from 0 up to and including `along`, which stays free:
///
///     // h(t) = a(t) * h(t - 1) + x(t)
///     h(t) = scan(t, {a(t), x(t)}, {1, 0}, [](const Tuple& p, const Tuple& q) -> Tuple {
///       return {p[0] * q[0], p[1] * q[0] + q[1]};
///     })[1];
KILN_API Tuple scan(const Index& along, const Tuple& element, const Tuple& initial,
                    const Combiner& combine, Location where = Location::current());

/// Like `scan`, from the last element down to `along`: the higher positions are the earlier ones.
KILN_API Tuple reverse_scan(const Index& along, const Tuple& element, const Tuple& initial,
                            const Combiner& combine, Location where = Location::current());

}  // namespace kiln
