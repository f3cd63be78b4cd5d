// The operators of expressions and tensors. Where Python's habits differ from C's, they follow
// NumPy: `/` is true division, and `&`, `|`, `^` and `~` are logical on truth values.
#include <kiln/operations.h>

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

Expr floor_divide(const Operand& a, const Operand& b) {
  return is_real(a) || is_real(b) ? floor(Operand(a / b, a.where)) : a / b;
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

bool is_two(PyObject* object) {
  return PyLong_CheckExact(object) && nb::int_(2).equal(nb::handle(object));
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

  // A square is a product, which is exact and far cheaper than pow.
  define.binary("__rpow__", "pow", pow, true);
  expr.def(
      "__pow__",
      [](nb::handle_t<Expr> x, const ExprLike& exponent) {
        return is_two(exponent.ptr()) ? apply(operator*, x, x) : apply(pow, x, exponent);
      },
      nb::is_operator());
  tensor.def(
      "__pow__",
      [](nb::handle_t<Tensor> x, const OperandLike& exponent) {
        return is_two(exponent.ptr()) ? apply("square", operator*, x, x)
                                      : apply("pow", pow, x, exponent);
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
