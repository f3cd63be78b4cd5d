// The operators of expressions and tensors. Where Python's habits differ from C's, they follow
// NumPy: `/` is true division, and `&`, `|`, `^` and `~` are logical on truth values.
#include <kiln/operations.h>

#include <limits>
#include <optional>

#include "python/core/expressions.h"

namespace kiln::python {
namespace {

using Unary = Expr (*)(const Operand&);
using Binary = Expr (*)(const Operand&, const Operand&);

bool is_real(const Operand& x) {
  const DType type = x.value.type();
  return type == f64 || type == f32 || type == f16 || type == bf16;
}

bool is_truth(const Operand& x) { return x.value.type() == boolean; }

Expr true_divide(const Operand& a, const Operand& b) {
  if (is_real(a) || is_real(b)) return a / b;
  return Operand(a * Operand(1.0), a.where) / b;
}

// The quotient that goes with `%`. The floor of a rounded one is too large for 1.0 // 0.1.
Expr floor_divide(const Operand& a, const Operand& b) {
  if (!is_real(a) && !is_real(b)) return a / b;
  const auto here = [&](const Expr& value) { return Operand(value, a.where); };
  const Operand rest = here(a % b);
  const Expr is_plain = here(b == 0) || here(rest == a);
  const Expr is_below_zero = here(abs(rest)) == std::numeric_limits<double>::infinity();
  const Expr quotient = round(here(here(a - rest) / b));
  return where(is_plain, floor(here(a / b)), where(is_below_zero, -1, quotient));
}

Expr both(const Operand& a, const Operand& b) {
  return is_truth(a) && is_truth(b) ? a && b : a & b;
}

Expr either(const Operand& a, const Operand& b) {
  return is_truth(a) && is_truth(b) ? a || b : a | b;
}

Expr differ(const Operand& a, const Operand& b) {
  return is_truth(a) && is_truth(b) ? a != b : a ^ b;
}

Expr invert(const Operand& x) { return is_truth(x) ? !x : ~x; }

Expr apply(Binary function, nb::handle a, nb::handle b) {
  return function({to_expr(a), caller()}, {to_expr(b), caller()});
}

Tensor apply(const char* name, Binary function, nb::handle a, nb::handle b) {
  const auto scalar = [function](const Tuple& e) { return function(e[0], e[1]); };
  return elementwise(name, {to_operand(a), to_operand(b)}, scalar, caller());
}

struct Operators {
  nb::class_<Expr>& expr;
  nb::class_<Tensor>& tensor;

  void unary(const char* method, const char* name, Unary function) const {
    expr.def(method, [function](const Expr& x) { return function({x, caller()}); });
    tensor.def(method, [name, function](const Tensor& x) {
      return elementwise(
          name, {x}, [function](const Tuple& e) { return function(e[0]); }, caller());
    });
  }

  void binary(const std::string& method, const char* name, Binary function, bool swap) const {
    expr.def(
        method.c_str(),
        [function, swap](nb::handle_t<Expr> self, const ExprLike& other) {
          return swap ? apply(function, other, self) : apply(function, self, other);
        },
        nb::is_operator());
    tensor.def(
        method.c_str(),
        [name, function, swap](nb::handle_t<Tensor> self, const OperandLike& other) {
          return swap ? apply(name, function, other, self) : apply(name, function, self, other);
        },
        nb::is_operator());
  }

  void arithmetic(const std::string& stem, const char* name, Binary function) const {
    binary("__" + stem + "__", name, function, false);
    binary("__r" + stem + "__", name, function, true);
  }

  /// Python reflects these itself.
  void comparison(const std::string& stem, const char* name, Binary function) const {
    binary("__" + stem + "__", name, function, false);
  }
};

std::optional<std::int64_t> natural_in(nb::handle number) {
  std::int64_t value = -1;
  if (PyIndex_Check(number.ptr()) != 0) nb::try_cast(number, value);
  return value >= 0 ? std::optional(value) : std::nullopt;
}

// Products keep an integer exact, as pow would not, and a square is far cheaper than pow.
Expr natural_power(const Operand& x, std::int64_t exponent) {
  if (exponent != 2 && is_real(x)) return pow(x, exponent);
  if (exponent <= 1) return exponent == 1 ? x * 1 : Operand(x * 0, x.where) + 1;
  const Operand root = exponent < 4 ? x : Operand(natural_power(x, exponent / 2), x.where);
  return exponent % 2 == 0 ? root * root : Operand(root * root, x.where) * x;
}

}  // namespace

void bind_operators(nb::class_<Expr>& expr, nb::class_<Tensor>& tensor) {
  const Operators define{expr, tensor};
  define.unary("__neg__", "negative", operator-);
  define.unary("__invert__", "invert", invert);
  define.unary("__abs__", "abs", abs);
  define.arithmetic("add", "add", operator+);
  define.arithmetic("sub", "subtract", operator-);
  define.arithmetic("mul", "multiply", operator*);
  define.arithmetic("truediv", "divide", true_divide);
  define.arithmetic("floordiv", "floor_divide", floor_divide);
  define.arithmetic("mod", "remainder", operator%);
  define.arithmetic("lshift", "left_shift", operator<<);
  define.arithmetic("rshift", "right_shift", operator>>);
  define.arithmetic("and", "bitwise_and", both);
  define.arithmetic("or", "bitwise_or", either);
  define.arithmetic("xor", "bitwise_xor", differ);
  define.comparison("lt", "less", operator<);
  define.comparison("le", "less_equal", operator<=);
  define.comparison("gt", "greater", operator>);
  define.comparison("ge", "greater_equal", operator>=);
  define.comparison("eq", "equal", operator==);
  define.comparison("ne", "not_equal", operator!=);

  define.binary("__rpow__", "pow", pow, true);
  expr.def(
      "__pow__",
      [](nb::handle_t<Expr> x, const ExprLike& exponent) {
        const auto natural = natural_in(exponent);
        return natural ? natural_power({to_expr(x), caller()}, *natural) : apply(pow, x, exponent);
      },
      nb::is_operator());
  tensor.def(
      "__pow__",
      [](nb::handle_t<Tensor> x, const OperandLike& exponent) {
        const auto natural = natural_in(exponent);
        if (!natural) return apply("pow", pow, x, exponent);
        const auto power = [&](const Tuple& e) { return natural_power(e[0], *natural); };
        return elementwise(natural == 2 ? "square" : "pow", {to_operand(x)}, power, caller());
      },
      nb::is_operator());
  tensor.def(
      "__matmul__", [](const Tensor& a, const Tensor& b) { return matmul(a, b, caller()); },
      nb::is_operator());

  // NumPy's scalars then leave `np.float32(2) * X` to the operators above.
  nb::setattr(expr, "__array_ufunc__", nb::none());
  nb::setattr(tensor, "__array_ufunc__", nb::none());
}

}  // namespace kiln::python
