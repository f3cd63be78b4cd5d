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
  const auto define = [&](const char* name, decltype(&mean) function, const std::string& meaning) {
    const std::string doc = meaning +
                            "\n\nOf a tensor, it reduces `axis`: one, several, or by default all. "
                            "With `keepdims` they stay, with extent 1.";
    module.def(
        name,
        [function](const Tensor& x, const AxesLike& axis, bool keepdims) {
          return function(x, {.axis = to_axes(axis), .keepdims = keepdims}, caller());
        },
        "x"_a, "axis"_a = nb::none(), "keepdims"_a = false, doc.c_str());
  };
  define("sum", sum, "The sum. `sum(k, x)` adds an expression over an index, or a list of them.");
  define("prod", prod, "The product. `prod(k, x)` multiplies an expression over indices.");
  define("mean", mean, "The arithmetic mean.");
  define("amax", amax, "The greatest element. `max_over` is the form for an expression.");
  define("amin", amin, "The least element. `min_over` is the form for an expression.");
  define("any", any, "Whether any value is not 0. `any(k, x)` tests an expression over indices.");
  define("all", all, "Whether no value is 0. `all(k, x)` tests an expression over indices.");
  define("argmax", argmax,
         "The first position of the greatest value or of a NaN, or -1 if there is no value. "
         "`argmax(k, x)` searches an expression over indices.");
  define("argmin", argmin,
         "The first position of the least value or of a NaN, or -1 if there is no value. "
         "`argmin(k, x)` searches an expression over indices.");
  // The third argument is a type in NumPy, and `unbiased` in PyTorch.
  module.def(
      "var",
      [](const Tensor& x, const AxesLike& axis, bool keepdims, int ddof) {
        return var(x, {.axis = to_axes(axis), .keepdims = keepdims, .ddof = ddof}, caller());
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, "ddof"_a = 0,
      "The variance over `axis`, by default over all. The divisor is the count less `ddof`.");
  module.def(
      "cumsum", [](const Tensor& x, int axis) { return cumsum(x, {.axis = axis}, caller()); },
      "x"_a, "axis"_a = -1,
      "The inclusive prefix sum of a tensor along `axis`.\n\n"
      "`cumsum(k, x)` is the sum of an expression from 0 up to and including `k`, which stays "
      "free.");
}

SearchSide to_search_side(std::string_view side) {
  if (side == "left") return SearchSide::left;
  if (side == "right") return SearchSide::right;
  refuse_definition("searchsorted: the side is '" + std::string(side) +
                    "', but must be left or right");
}

void bind_sorting(nb::module_& module) {
  module.def(
      "sort", [](const Tensor& x, int axis) { return sort(x, {.axis = axis}, caller()); }, "x"_a,
      "axis"_a = -1,
      "The elements of a tensor in rising order along `axis`. It is stable, and NaN comes last.\n\n"
      "`sort(j, x)` is the value of rank `j` of an expression, and `j` stays free. "
      "`sort([r, j], x)` binds `j`, and gives the value of rank `r`.");
  module.def(
      "argsort", [](const Tensor& x, int axis) { return argsort(x, {.axis = axis}, caller()); },
      "x"_a, "axis"_a = -1,
      "The positions along `axis`, as `i64`, that sort a tensor. It is stable, and NaN comes "
      "last.\n\n"
      "`argsort(j, x)` and `argsort([r, j], x)` take an expression, as `sort` does.");
  module.def(
      "top_k",
      [](const Tensor& x, const ExprLike& k, int axis) {
        const auto [values, positions] = top_k(x, to_expr(k), {.axis = axis}, caller());
        return nb::make_tuple(values, positions);
      },
      "x"_a, "k"_a, "axis"_a = -1,
      nb::sig("def top_k(x: kiln._core.Tensor, k: kiln._core.Expr | int, axis: int = -1) -> "
              "tuple[kiln._core.Tensor, kiln._core.Tensor]"),
      "The `k` greatest elements along `axis`, in falling order, and their positions as `i64`. NaN "
      "is greatest, and of equal elements the first comes first.");
  module.def(
      "searchsorted",
      [](const Tensor& sorted, const Tensor& values, std::string_view side) {
        return searchsorted(sorted, values, {.side = to_search_side(side)}, caller());
      },
      "sorted"_a, "values"_a, "side"_a = "left",
      "For each of `values`, the position at which it would go into the last axis of `sorted`: "
      "before its equals if `side` is 'left', and after them if it is 'right'.");
}

void bind_creating(nb::module_& module) {
  module.def(
      "arange",
      [](const ExprLike& start, const std::optional<ExprLike>& stop, std::int64_t step) {
        if (!stop) return arange(0, to_expr(start), step, caller());
        return arange(to_expr(start), to_expr(*stop), step, caller());
      },
      "start"_a, "stop"_a = nb::none(), "step"_a = 1,
      "The integers from `start` up to but not including `stop`, as `i64`. `arange(stop)` starts "
      "from 0. The bounds are arithmetic on sizes.");
  module.def(
      "full",
      [](const ShapeLike& shape, const ExprLike& value, std::optional<DType> type) {
        const Expr element = to_expr(value);
        return full(to_shape(shape), type ? cast(*type, {element, caller()}) : element, caller());
      },
      "shape"_a, "value"_a, "type"_a = nb::none(),
      "A tensor whose elements are all `value`, cast to `type` if that is given.");
}

void bind_rearranging(nb::module_& module) {
  using Widths = Hinted<
      "kiln._core.Expr | int | tuple[kiln._core.Expr | int, kiln._core.Expr | int] | "
      "collections.abc.Sequence[tuple[kiln._core.Expr | int, kiln._core.Expr | int]]">;
  module.def(
      "reshape",
      [](const Tensor& x, const ShapeLike& shape) { return reshape(x, to_shape(shape), caller()); },
      "x"_a, "shape"_a,
      "The same elements in another shape, in row-major order. One extent may be -1, to take what "
      "is left.");
  module.def(
      "transpose",
      [](const Tensor& x, const std::optional<std::vector<int>>& axes) {
        return transpose(x, axes.value_or(std::vector<int>()), caller());
      },
      "x"_a, "axes"_a = nb::none());
  module.def("transpose", swap_axes, "x"_a, "first"_a, "second"_a,
             "Reorders the axes of a tensor.\n\n"
             "As in NumPy, axis n of the result is axis `axes[n]` of `x`, and with no `axes` they "
             "are reversed. As in PyTorch, `first` and `second` are swapped.");
  module.def(
      "broadcast_to",
      [](const Tensor& x, const ShapeLike& shape) {
        return broadcast_to(x, to_shape(shape), caller());
      },
      "x"_a, "shape"_a, "Repeats a tensor to fill `shape`, by NumPy's rules of broadcasting.");
  module.def(
      "concat",
      [](const std::vector<Tensor>& parts, int axis) {
        return concat(parts, {.axis = axis}, caller());
      },
      "parts"_a, "axis"_a = 0,
      "Joins tensors end to end along `axis`. Their other extents must be equal.");
  module.def(
      "pad",
      [](const Tensor& x, const Widths& widths, std::string_view mode, const ExprLike& value) {
        return pad(x, to_pad_widths(widths, x.rank(caller())),
                   {.mode = to_pad_mode(mode), .value = to_expr(value)}, caller());
      },
      "x"_a, "widths"_a, "mode"_a = "constant", "value"_a = 0,
      "Adds a border to a tensor.\n\n"
      "`widths` has one `(before, after)` for each axis, or is one width for all sides. `mode` is "
      "'constant' (with `value`), 'edge', 'reflect' or 'wrap'.");
  module.def(
      "take",
      [](const Tensor& x, const Tensor& positions, int axis) {
        return take(x, positions, {.axis = axis}, caller());
      },
      "x"_a, "positions"_a, "axis"_a = 0,
      "Gathers the elements at `positions` along `axis`, which is replaced by the axes of "
      "`positions`. A position outside it, or below 0, is an error.");
}

}  // namespace

Shape to_shape(nb::handle shape) {
  return is_scalar(shape.ptr()) ? Shape{to_expr(shape)} : converted(shape, to_expr);
}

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
      "b"_a,
      "The matrix product over the last two axes, broadcasting the others. An operand of rank 1 is "
      "a vector. `a @ b` is the same.");
  module.def(
      "einsum",
      [](std::string_view subscripts, const nb::args& operands) {
        return einsum(subscripts, converted(operands, to_tensor), caller());
      },
      nb::sig("def einsum(subscripts: str, /, *operands: kiln._core.Tensor) -> kiln._core.Tensor"),
      "A contraction in Einstein's notation, such as `einsum('bhid,bhjd->bhij', Q, K)`.\n\n"
      "Operands are contracted two at a time from the left, so their order decides the cost.");
  bind_creating(module);
  bind_reductions(module);
  bind_sorting(module);
  bind_rearranging(module);
}

}  // namespace kiln::python
