/// @file
/// The operators and functions of <kiln/expr.h> on whole tensors, with NumPy's broadcasting:
/// `gelu(H + bias) * 0.5`. Types and meaning are those of the scalar forms.
#pragma once

#include <kiln/expr.h>
#include <kiln/tensor.h>
#include <kiln/visibility.h>

#include <concepts>
#include <functional>
#include <string_view>
#include <variant>
#include <vector>

namespace kiln {

/// A tensor or a scalar, with the place where it was passed.
struct TensorOperand {
  /// From a tensor.
  TensorOperand(const Tensor& tensor, Location where = Location::current())
      : value(tensor), where(where) {}
  /// From a number or a scalar expression, which is broadcast.
  template <std::convertible_to<Expr> T>
  TensorOperand(const T& scalar, Location where = Location::current())
      : value(std::in_place_type<Expr>, scalar), where(where) {}

  /// The operand.
  std::variant<Tensor, Expr> value;
  /// The caller's line, for errors.
  Location where;
};

/// Builds one element of a result, from the corresponding element of each operand.
using ElementFunction = std::function<Expr(const Tuple& elements)>;

/// Applies `function` to the operands' elements, after broadcasting. The result and errors are
/// named after `name`. Two extents broadcast if one is 1, or if they are equal for all sizes.
KILN_API Tensor elementwise(std::string_view name, const std::vector<TensorOperand>& operands,
                            const ElementFunction& function, Location where = Location::current());

// These are templates only so that the scalar forms are preferred when no operand is a tensor.
#define KILN_UNARY(function, name)                                                         \
  template <typename = void>                                                               \
  Tensor function(const TensorOperand& x) {                                                \
    return elementwise(name, {x}, [](const Tuple& e) { return function(e[0]); }, x.where); \
  }
#define KILN_BINARY(function, name)                                                  \
  template <typename = void>                                                         \
  Tensor function(const TensorOperand& a, const TensorOperand& b) {                  \
    return elementwise(                                                              \
        name, {a, b}, [](const Tuple& e) { return function(e[0], e[1]); }, a.where); \
  }
#define KILN_TERNARY(function, name)                                                        \
  template <typename = void>                                                                \
  Tensor function(const TensorOperand& a, const TensorOperand& b, const TensorOperand& c) { \
    const auto scalar = [](const Tuple& e) { return function(e[0], e[1], e[2]); };          \
    return elementwise(name, {a, b, c}, scalar, a.where);                                   \
  }

/// @name Operators and functions on tensors
/// @{

/// Applies the scalar form to each element, after broadcasting.
KILN_UNARY(operator-, "negative")
KILN_UNARY(operator~, "invert")
KILN_UNARY(operator!, "logical_not")
KILN_BINARY(operator+, "add")
KILN_BINARY(operator-, "subtract")
KILN_BINARY(operator*, "multiply")
KILN_BINARY(operator/, "divide")
KILN_BINARY(operator%, "remainder")
KILN_BINARY(operator<<, "left_shift")
KILN_BINARY(operator>>, "right_shift")
KILN_BINARY(operator&, "bitwise_and")
KILN_BINARY(operator|, "bitwise_or")
KILN_BINARY(operator^, "bitwise_xor")
KILN_BINARY(operator<, "less")
KILN_BINARY(operator<=, "less_equal")
KILN_BINARY(operator>, "greater")
KILN_BINARY(operator>=, "greater_equal")
KILN_BINARY(operator==, "equal")
KILN_BINARY(operator!=, "not_equal")
KILN_BINARY(operator&&, "logical_and")
KILN_BINARY(operator||, "logical_or")

KILN_TERNARY(where, "where")
KILN_TERNARY(clamp, "clamp")
KILN_TERNARY(fma, "fma")
KILN_BINARY(min, "min")
KILN_BINARY(max, "max")
KILN_BINARY(pow, "pow")
KILN_UNARY(abs, "abs")
KILN_UNARY(sign, "sign")
KILN_BINARY(copysign, "copysign")
KILN_UNARY(popcount, "popcount")
KILN_UNARY(floor, "floor")
KILN_UNARY(ceil, "ceil")
KILN_UNARY(round, "round")
KILN_UNARY(trunc, "trunc")
KILN_UNARY(sqrt, "sqrt")
KILN_UNARY(rsqrt, "rsqrt")
KILN_UNARY(cbrt, "cbrt")
KILN_BINARY(hypot, "hypot")
KILN_UNARY(exp, "exp")
KILN_UNARY(exp2, "exp2")
KILN_UNARY(expm1, "expm1")
KILN_UNARY(log, "log")
KILN_UNARY(log2, "log2")
KILN_UNARY(log10, "log10")
KILN_UNARY(log1p, "log1p")
KILN_UNARY(sin, "sin")
KILN_UNARY(cos, "cos")
KILN_UNARY(tan, "tan")
KILN_UNARY(asin, "asin")
KILN_UNARY(acos, "acos")
KILN_UNARY(atan, "atan")
KILN_BINARY(atan2, "atan2")
KILN_UNARY(sinh, "sinh")
KILN_UNARY(cosh, "cosh")
KILN_UNARY(tanh, "tanh")
KILN_UNARY(asinh, "asinh")
KILN_UNARY(acosh, "acosh")
KILN_UNARY(atanh, "atanh")
KILN_UNARY(erf, "erf")
KILN_UNARY(erfc, "erfc")
KILN_UNARY(lgamma, "lgamma")
KILN_UNARY(isnan, "isnan")
KILN_UNARY(isinf, "isinf")
KILN_UNARY(sigmoid, "sigmoid")
KILN_UNARY(relu, "relu")
KILN_UNARY(silu, "silu")
KILN_UNARY(gelu, "gelu")
KILN_UNARY(gelu_tanh, "gelu_tanh")
/// @}

#undef KILN_UNARY
#undef KILN_BINARY
#undef KILN_TERNARY

/// Converts each element to `type`, as the scalar cast() does.
KILN_API Tensor cast(DType type, const Tensor& x, Location where = Location::current());
/// Reinterprets the bits of each element, as the scalar bitcast() does.
KILN_API Tensor bitcast(DType type, const Tensor& x, Location where = Location::current());

}  // namespace kiln
