// The DSL's values, as Python code writes them.
#pragma once

#include <kiln/elementwise.h>
#include <kiln/expr.h>
#include <kiln/tensor.h>

#include <optional>

#include "python/core/binding.h"

namespace kiln::python {

// In Python, a Size and an Index are kinds of Expr, and so have its operators.
struct SizeExpr : Expr {
  explicit SizeExpr(const Size& size) : Expr(size), size(size) {}
  Size size;
};
struct IndexExpr : Expr {
  explicit IndexExpr(const Index& index) : Expr(index), index(index) {}
  Index index;
};

/// An Expr, or a number of Python's or NumPy's.
bool is_scalar(PyObject* object);
using ExprLike = Hinted<"kiln._core.Expr | float", is_scalar>;
Expr to_expr(nb::handle scalar);
std::optional<Expr> to_optional_expr(nb::handle scalar);

bool is_operand(PyObject* object);
using OperandLike = Hinted<"kiln._core.Tensor | kiln._core.Expr | float", is_operand>;
TensorOperand to_operand(nb::handle operand);

using Exprs = Hinted<"collections.abc.Sequence[kiln._core.Expr | float]">;

/// The operators of Expr and of Tensor.
void bind_operators(nb::class_<Expr>& expr, nb::class_<Tensor>& tensor);

}  // namespace kiln::python
