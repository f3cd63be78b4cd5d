// The operation library: products, reductions and rearranging.
#include "python/core/operations.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace kiln::python {
namespace {

Tensor to_tensor(nb::handle tensor) {
  if (!nb::isinstance<Tensor>(tensor)) {
    refuse_definition("expected a Tensor, but got a " + class_name(tensor));
  }
  return nb::cast<Tensor>(tensor);
}

PadWidth to_pad_width(nb::handle width) {
  const Tuple sides = converted(width, to_expr);
  if (sides.size() != 2) refuse_definition("pad: each width is a pair (before, after)");
  return {sides[0], sides[1]};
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
        "x"_a, nb::kw_only(), "axis"_a = nb::none(), "keepdims"_a = false);
  }
  module.def(
      "var",
      [](const Tensor& x, const AxesLike& axis, bool keepdims, int ddof) {
        return var(x, {.axis = to_axes(axis), .keepdims = keepdims, .ddof = ddof}, caller());
      },
      "x"_a, nb::kw_only(), "axis"_a = nb::none(), "keepdims"_a = false, "ddof"_a = 0);
  module.def(
      "cumsum", [](const Tensor& x, int axis) { return cumsum(x, {.axis = axis}, caller()); },
      "x"_a, nb::kw_only(), "axis"_a = -1);
}

void bind_rearranging(nb::module_& module) {
  using Widths =
      Hinted<"collections.abc.Sequence[tuple[kiln._core.Expr | int, kiln._core.Expr | int]]">;
  module.def(
      "reshape",
      [](const Tensor& x, const Exprs& shape) {
        return reshape(x, converted(shape, to_expr), caller());
      },
      "x"_a, "shape"_a, "One extent may be -1, to take what is left.");
  module.def(
      "transpose",
      [](const Tensor& x, const std::vector<int>& axes) { return transpose(x, axes, caller()); },
      "x"_a, "axes"_a = nb::tuple(),
      "Axis n of the result is axis `axes[n]` of `x`. With none, they are reversed.");
  module.def(
      "broadcast_to",
      [](const Tensor& x, const Exprs& shape) {
        return broadcast_to(x, converted(shape, to_expr), caller());
      },
      "x"_a, "shape"_a);
  module.def(
      "concat",
      [](const std::vector<Tensor>& parts, int axis) {
        return concat(parts, {.axis = axis}, caller());
      },
      "parts"_a, nb::kw_only(), "axis"_a = 0);
  module.def(
      "pad",
      [](const Tensor& x, const Widths& widths, std::string_view mode, const ExprLike& value) {
        return pad(x, converted(widths, to_pad_width),
                   {.mode = to_pad_mode(mode), .value = to_expr(value)}, caller());
      },
      "x"_a, "widths"_a, nb::kw_only(), "mode"_a = "constant", "value"_a = 0,
      "One (before, after) for each axis. `mode` is constant, edge, reflect or wrap.");
  module.def(
      "take",
      [](const Tensor& x, const Tensor& positions, int axis) {
        return take(x, positions, {.axis = axis}, caller());
      },
      "x"_a, "positions"_a, nb::kw_only(), "axis"_a = 0,
      "The axis is replaced by those of `positions`.");
}

}  // namespace

AxisList to_axes(nb::handle axes) {
  if (axes.is_none()) return {};
  if (int axis = 0; PyIndex_Check(axes.ptr()) != 0 && nb::try_cast(axes, axis)) return axis;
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
