// Scalar expressions: what stands on the right of `Y(i, j) = ...`. docs/language.md gives their
// types and meaning. All of these classes are cheap, immutable handles.
#pragma once

#include <kiln/dtype.h>
#include <kiln/visibility.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <memory>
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

inline constexpr double inf = std::numeric_limits<double>::infinity();

class Size;
class Index;

/// A scalar that may depend on sizes, indices and elements of tensors. It has no value until a
/// kernel runs, so it does not convert to bool: choose with `where`, not with `if` or `?:`.
class KILN_API Expr {
 public:
  // A C++ number is a literal: whatever its own width, it takes the type of what it meets.
  template <std::integral T>
  Expr(T value, Location where = Location::current()) : Expr(literal(value, where)) {}
  template <std::floating_point T>
  Expr(T value) : Expr(real(static_cast<double>(value))) {}
  Expr(const Size& size);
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
  /// `declared` is the value to tune or time with, and the one used when nothing else gives any.
  explicit Size(std::string name, std::optional<std::int64_t> declared = std::nullopt,
                Location where = Location::current());

  [[nodiscard]] const std::string& name() const;

 private:
  friend class Expr;
  Expr value_;
};

/// A variable that runs from 0 to its extent, exclusive. Each Index that is constructed is a
/// different one, whatever its name.
class KILN_API Index {
 public:
  /// `extent` is integer arithmetic on sizes. A negative extent is empty.
  Index(std::string name, const Expr& extent, Location where = Location::current());

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] Expr extent() const;

 private:
  friend class Expr;
  Expr value_;
};

/// Anything that converts to an Expr, with the place where it was passed. It is only ever a
/// parameter: operators have no other way to learn their caller's line.
struct Operand {
  template <std::convertible_to<Expr> T>
  Operand(const T& value, Location where = Location::current()) : value(value), where(where) {}
  template <std::convertible_to<Expr> T>
    requires std::integral<T>
  Operand(const T& value, Location where = Location::current())
      : value(value, where), where(where) {}

  Expr value;
  Location where;
};

KILN_API Expr operator-(const Operand& x);
KILN_API Expr operator~(const Operand& x);
KILN_API Expr operator!(const Operand& x);
KILN_API Expr operator+(const Operand& a, const Operand& b);
KILN_API Expr operator-(const Operand& a, const Operand& b);
KILN_API Expr operator*(const Operand& a, const Operand& b);
/// On integers it floors, and dividing by zero gives 0.
KILN_API Expr operator/(const Operand& a, const Operand& b);
/// Takes the divisor's sign.
KILN_API Expr operator%(const Operand& a, const Operand& b);
KILN_API Expr operator<<(const Operand& a, const Operand& b);
KILN_API Expr operator>>(const Operand& a, const Operand& b);
KILN_API Expr operator&(const Operand& a, const Operand& b);
KILN_API Expr operator|(const Operand& a, const Operand& b);
KILN_API Expr operator^(const Operand& a, const Operand& b);
KILN_API Expr operator<(const Operand& a, const Operand& b);
KILN_API Expr operator<=(const Operand& a, const Operand& b);
KILN_API Expr operator>(const Operand& a, const Operand& b);
KILN_API Expr operator>=(const Operand& a, const Operand& b);
KILN_API Expr operator==(const Operand& a, const Operand& b);
KILN_API Expr operator!=(const Operand& a, const Operand& b);
/// `&&` and `||` guard the reads in `b`.
KILN_API Expr operator&&(const Operand& a, const Operand& b);
KILN_API Expr operator||(const Operand& a, const Operand& b);

/// Guards the reads in `a` and in `b`.
KILN_API Expr where(const Operand& condition, const Operand& a, const Operand& b);
KILN_API Expr cast(DType type, const Operand& x);
KILN_API Expr min(const Operand& a, const Operand& b);
KILN_API Expr max(const Operand& a, const Operand& b);
KILN_API Expr clamp(const Operand& x, const Operand& low, const Operand& high);
/// `a * b + c`, rounded once.
KILN_API Expr fma(const Operand& a, const Operand& b, const Operand& c);
KILN_API Expr pow(const Operand& x, const Operand& exponent);
KILN_API Expr abs(const Operand& x);
KILN_API Expr floor(const Operand& x);
KILN_API Expr ceil(const Operand& x);
/// Halves go to even.
KILN_API Expr round(const Operand& x);
KILN_API Expr sqrt(const Operand& x);
KILN_API Expr rsqrt(const Operand& x);
KILN_API Expr exp(const Operand& x);
KILN_API Expr exp2(const Operand& x);
KILN_API Expr expm1(const Operand& x);
KILN_API Expr log(const Operand& x);
KILN_API Expr log2(const Operand& x);
KILN_API Expr log1p(const Operand& x);
KILN_API Expr sin(const Operand& x);
KILN_API Expr cos(const Operand& x);
KILN_API Expr tanh(const Operand& x);
KILN_API Expr erf(const Operand& x);
KILN_API Expr isnan(const Operand& x);
KILN_API Expr sigmoid(const Operand& x);
KILN_API Expr relu(const Operand& x);
KILN_API Expr silu(const Operand& x);
/// The erf form.
KILN_API Expr gelu(const Operand& x);
KILN_API Expr gelu_tanh(const Operand& x);

/// What a reduction runs over: `k`, `{r, s}` or a vector of indices.
struct Indices {
  Indices(const Index& index) : list{index} {}
  Indices(std::initializer_list<Index> list) : list(list) {}
  Indices(std::vector<Index> list) : list(std::move(list)) {}

  std::vector<Index> list;
};

// A reduction binds its indices inside itself. An empty one gives its identity.
KILN_API Expr sum(const Indices& over, const Operand& x);
KILN_API Expr prod(const Indices& over, const Operand& x);
KILN_API Expr max_over(const Indices& over, const Operand& x);
KILN_API Expr min_over(const Indices& over, const Operand& x);
KILN_API Expr any(const Indices& over, const Operand& x);
KILN_API Expr all(const Indices& over, const Operand& x);
/// The first position of the extreme, or of a NaN; -1 if empty. Several indices count row-major.
KILN_API Expr argmax(const Indices& over, const Operand& x);
KILN_API Expr argmin(const Indices& over, const Operand& x);
/// The sum of `x` from 0 up to and including `along`, which stays free.
KILN_API Expr cumsum(const Index& along, const Operand& x);

using Tuple = std::vector<Expr>;

/// Joins the states of two neighbouring runs of elements. It is called once, to build expressions
/// from its parameters, literals and sizes. It need not commute. It takes the elements one by one,
/// in order, unless algebra proves it associative or it is marked so.
using Combiner = std::function<Tuple(const Tuple& earlier, const Tuple& later)>;

/// `combine`, with the promise that it is associative, so that its elements may be regrouped. The
/// reduction or scan refuses it if sample values show otherwise.
KILN_API Combiner associative(Combiner combine);

/// `initial` combined with every element, in order. `initial` need not be an identity.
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
