// The operation library: products, reductions and rearranging.
#include "python/core/operations.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <numeric>

namespace kiln::python {
namespace {

Tensor to_tensor(nb::handle tensor) {
  if (!nb::isinstance<Tensor>(tensor)) {
    refuse_definition("expected a Tensor, but got a " + class_name(tensor));
  }
  return nb::cast<Tensor>(tensor);
}

using ShapeLike = Hinted<"kiln._core.Expr | int | collections.abc.Sequence[kiln._core.Expr | int]">;

Shape to_shape(nb::handle shape) {
  return is_scalar(shape.ptr()) ? Shape{to_expr(shape)} : converted(shape, to_expr);
}

PadWidth to_pad_width(nb::handle width) {
  if (is_scalar(width.ptr())) refuse_definition("pad: each width is a pair (before, after)");
  const Tuple sides = converted(width, to_expr);
  if (sides.size() != 2) refuse_definition("pad: each width is a pair (before, after)");
  return {sides[0], sides[1]};
}

/// A lone pair is for every axis in NumPy, but for the last in PyTorch. So it serves only a vector.
std::vector<PadWidth> to_pad_widths(nb::handle widths, int rank) {
  if (is_scalar(widths.ptr())) return std::vector(rank, PadWidth{to_expr(widths), to_expr(widths)});
  const nb::tuple items(widths);
  if (rank == 1 && items.size() == 2 && is_scalar(nb::handle(items[0]).ptr())) {
    return {to_pad_width(items)};
  }
  return converted(items, to_pad_width);
}

Tensor swap_axes(const Tensor& x, int first, int second) {
  const int rank = x.rank(caller());
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  const auto place = [&](int axis) -> int& {
    if (axis < -rank || axis >= rank) {
      refuse_definition("transpose: " + x.name() + " has no axis " + std::to_string(axis));
    }
    return axes[axis < 0 ? axis + rank : axis];
  };
  std::swap(place(first), place(second));
  return transpose(x, axes, caller());
}

PadMode to_pad_mode(std::string_view mode) {
  if (mode == "constant") return PadMode::constant;
  if (mode == "edge") return PadMode::edge;
  if (mode == "reflect") return PadMode::reflect;
  if (mode == "wrap") return PadMode::wrap;
  refuse_definition("pad: the mode is '" + std::string(mode) +
                    "', but must be constant, edge, reflect or wrap");
}

void bind_reductions(nb::module_& module) {
  using Reduction =
      std::pair<const char*, Tensor (*)(const Tensor&, const ReduceOptions&, Location)>;
  for (const Reduction& reduction : std::initializer_list<Reduction>{{"sum", sum},
                                                                     {"prod", prod},
                                                                     {"mean", mean},
                                                                     {"amax", amax},
                                                                     {"amin", amin},
                                                                     {"any", any},
                                                                     {"all", all},
                                                                     {"argmax", argmax},
                                                                     {"argmin", argmin}}) {
    module.def(
        reduction.first,
        [function = reduction.second](const Tensor& x, const AxesLike& axis, bool keepdims) {
          return function(x, {.axis = to_axes(axis), .keepdims = keepdims}, caller());
        },
        "x"_a, "axis"_a = nb::none(), "keepdims"_a = false);
  }
  // The third argument is a type in NumPy, and `unbiased` in PyTorch.
  module.def(
      "var",
      [](const Tensor& x, const AxesLike& axis, bool keepdims, int ddof) {
        return var(x, {.axis = to_axes(axis), .keepdims = keepdims, .ddof = ddof}, caller());
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, "ddof"_a = 0);
  module.def(
      "cumsum", [](const Tensor& x, int axis) { return cumsum(x, {.axis = axis}, caller()); },
      "x"_a, "axis"_a = -1);
}

void bind_rearranging(nb::module_& module) {
  using Widths = Hinted<
      "kiln._core.Expr | int | tuple[kiln._core.Expr | int, kiln._core.Expr | int] | "
      "collections.abc.Sequence[tuple[kiln._core.Expr | int, kiln._core.Expr | int]]">;
  module.def(
      "reshape",
      [](const Tensor& x, const ShapeLike& shape) { return reshape(x, to_shape(shape), caller()); },
      "x"_a, "shape"_a, "One extent may be -1, to take what is left.");
  module.def(
      "transpose",
      [](const Tensor& x, const std::optional<std::vector<int>>& axes) {
        return transpose(x, axes.value_or(std::vector<int>()), caller());
      },
      "x"_a, "axes"_a = nb::none(),
      "Axis n of the result is axis `axes[n]` of `x`. With none, they are reversed.");
  module.def("transpose", swap_axes, "x"_a, "first"_a, "second"_a,
             "Swaps two axes, as PyTorch's does.");
  module.def(
      "broadcast_to",
      [](const Tensor& x, const ShapeLike& shape) {
        return broadcast_to(x, to_shape(shape), caller());
      },
      "x"_a, "shape"_a);
  module.def(
      "concat",
      [](const std::vector<Tensor>& parts, int axis) {
        return concat(parts, {.axis = axis}, caller());
      },
      "parts"_a, "axis"_a = 0);
  module.def(
      "pad",
      [](const Tensor& x, const Widths& widths, std::string_view mode, const ExprLike& value) {
        return pad(x, to_pad_widths(widths, x.rank(caller())),
                   {.mode = to_pad_mode(mode), .value = to_expr(value)}, caller());
      },
      "x"_a, "widths"_a, "mode"_a = "constant", "value"_a = 0,
      "One (before, after) for each axis, or one width for all sides. `mode` is constant, edge, "
      "reflect or wrap.");
  module.def(
      "take",
      [](const Tensor& x, const Tensor& positions, int axis) {
        return take(x, positions, {.axis = axis}, caller());
      },
      "x"_a, "positions"_a, "axis"_a = 0, "The axis is replaced by those of `positions`.");
}

}  // namespace

AxisList to_axes(nb::handle axes) {
  if (axes.is_none()) return {};
  // To PyTorch, `var(x, False)` is the biased variance of all elements.
  const bool is_integer = PyIndex_Check(axes.ptr()) != 0 && !PyBool_Check(axes.ptr());
  if (int axis = 0; is_integer && nb::try_cast(axes, axis)) return axis;
  if (std::vector<int> list; nb::try_cast(axes, list)) return list;
  refuse_definition(std::string("axis is ") + nb::repr(axes).c_str() +
                    ", but must be None, an integer or a sequence of integers");
}

void bind_operations(nb::module_& module) {
  module.def(
      "matmul", [](const Tensor& a, const Tensor& b) { return matmul(a, b, caller()); }, "a"_a,
      "b"_a, "Over the last two axes, broadcasting the others. `a @ b` is the same.");
  module.def(
      "einsum",
      [](std::string_view subscripts, const nb::args& operands) {
        return einsum(subscripts, converted(operands, to_tensor), caller());
      },
      nb::sig("def einsum(subscripts: str, /, *operands: kiln._core.Tensor) -> kiln._core.Tensor"),
      "Such as `einsum('bhid,bhjd->bhij', Q, K)`.");
  bind_reductions(module);
  bind_rearranging(module);
}

}  // namespace kiln::python
