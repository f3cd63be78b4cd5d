// The language's functions: on scalars and on whole tensors, and over indices.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "python/core/expressions.h"

namespace kiln::python {
namespace {

Operand at_caller(nb::handle scalar) { return {to_expr(scalar), caller()}; }

/// The docstring of an elementwise function. Only those that C does not have need an entry.
std::string doc_of(std::string_view name) {
  static const std::map<std::string_view, std::string> kMeanings = {
      {"where", "`where(c, a, b)` is `a` if `c` is true, else `b`. Only the chosen one is read."},
      {"cast", "`cast(type, x)` converts. From float to integer it truncates and saturates."},
      {"clamp", "`clamp(x, low, high)` is `min(max(x, low), high)`."},
      {"fma", "`fma(a, b, c)` is `a * b + c`, rounded once."},
      {"min", "The lesser of two values, or NaN if either is. `amin` is the reduction."},
      {"max", "The greater of two values, or NaN if either is. `amax` is the reduction."},
      {"logical_and", "Whether both are not 0. The second is read only if the first is not."},
      {"logical_or", "Whether either is not 0. The second is read only if the first is 0."},
      {"logical_not", "Whether the argument is 0."},
      {"abs", "The absolute value."},
      {"bitcast", "`bitcast(type, x)` gives the bits of `x` as another type of the same width."},
      {"sign", "-1, 0 or 1, as the argument is negative, zero or positive. NaN for a NaN."},
      {"popcount", "The number of bits that are set in an integer, at its own type's width."},
      {"round", "The nearest whole number. Halves go to even."},
      {"rsqrt", "The reciprocal square root, `1 / sqrt(x)`."},
      {"sigmoid", "The logistic function, `1 / (1 + exp(-x))`."},
      {"relu", "The rectifier, `max(x, 0)`."},
      {"silu", "The sigmoid linear unit, `x * sigmoid(x)`."},
      {"gelu", "The Gaussian error linear unit, `x * (1 + erf(x / sqrt(2))) / 2`."},
      {"gelu_tanh", "The approximation of `gelu` by `tanh`, as in GPT-2."}};
  const auto found = kMeanings.find(name);
  return (found != kMeanings.end() ? found->second
                                   : "The function `" + std::string(name) + "` of C's `math.h`.") +
         "\n\nOn tensors it applies to each element, with NumPy's broadcasting.";
}

void define(nb::module_& module, const char* name, Expr (*function)(const Operand&)) {
  module.def(name, [function](const ExprLike& x) { return function(at_caller(x)); });
  module.def(
      name,
      [name, function](const Tensor& x) {
        return elementwise(
            name, {x}, [function](const Tuple& e) { return function(e[0]); }, caller());
      },
      doc_of(name).c_str());
}

void define(nb::module_& module, const char* name,
            Expr (*function)(const Operand&, const Operand&)) {
  module.def(name, [function](const ExprLike& a, const ExprLike& b) {
    return function(at_caller(a), at_caller(b));
  });
  module.def(
      name,
      [name, function](const OperandLike& a, const OperandLike& b) {
        const auto scalar = [function](const Tuple& e) { return function(e[0], e[1]); };
        return elementwise(name, {to_operand(a), to_operand(b)}, scalar, caller());
      },
      doc_of(name).c_str());
}

void define(nb::module_& module, const char* name,
            Expr (*function)(const Operand&, const Operand&, const Operand&)) {
  module.def(name, [function](const ExprLike& a, const ExprLike& b, const ExprLike& c) {
    return function(at_caller(a), at_caller(b), at_caller(c));
  });
  module.def(
      name,
      [name, function](const OperandLike& a, const OperandLike& b, const OperandLike& c) {
        const auto scalar = [function](const Tuple& e) { return function(e[0], e[1], e[2]); };
        return elementwise(name, {to_operand(a), to_operand(b), to_operand(c)}, scalar, caller());
      },
      doc_of(name).c_str());
}

void bind_pointwise(nb::module_& module) {
  define(module, "where", where);
  define(module, "clamp", clamp);
  define(module, "fma", fma);
  define(module, "min", min);
  define(module, "max", max);
  define(module, "logical_and", operator&&);
  define(module, "logical_or", operator||);
  define(module, "logical_not", operator!);
  define(module, "abs", abs);
  define(module, "floor", floor);
  define(module, "ceil", ceil);
  define(module, "round", round);
  define(module, "trunc", trunc);
  define(module, "sign", sign);
  define(module, "copysign", copysign);
  define(module, "popcount", popcount);
  define(module, "isinf", isinf);
  define(module, "sqrt", sqrt);
  define(module, "rsqrt", rsqrt);
#define KILN_MATH(name, ...) define(module, #name, kiln::name);
#include "ir/ops.def"
  define(module, "isnan", isnan);
  define(module, "sigmoid", sigmoid);
  define(module, "relu", relu);
  define(module, "silu", silu);
  define(module, "gelu", gelu);
  define(module, "gelu_tanh", gelu_tanh);
  module.def("cast", [](DType type, const ExprLike& x) { return cast(type, at_caller(x)); });
  module.def(
      "cast", [](DType type, const Tensor& x) { return cast(type, x, caller()); },
      doc_of("cast").c_str());
  module.def("bitcast", [](DType type, const ExprLike& x) { return bitcast(type, at_caller(x)); });
  module.def(
      "bitcast", [](DType type, const Tensor& x) { return bitcast(type, x, caller()); },
      doc_of("bitcast").c_str());
  module.attr("inf") = inf;
  module.attr("pi") = pi;

  using Operands = Hinted<"collections.abc.Sequence[kiln._core.Tensor | kiln._core.Expr | float]">;
  using Function = Hinted<"collections.abc.Callable[..., kiln._core.Expr | float]">;
  module.def(
      "elementwise",
      [](std::string_view name, const Operands& operands, const Function& function) {
        const nb::object partial = nb::module_::import_("functools").attr("partial");
        const auto scalar = [&](const Tuple& elements) {
          const nb::object bound = partial(function, *nb::cast(elements));
          return to_expr(call_python(bound, {}));
        };
        return elementwise(name, converted(operands, to_operand), scalar, caller());
      },
      "name"_a, "operands"_a, "function"_a,
      "`function` of the operands' elements, one argument each, after broadcasting.");
}

Index to_index(nb::handle index) {
  if (!nb::isinstance<IndexExpr>(index)) {
    refuse_definition("expected an Index, but got a " + class_name(index));
  }
  return nb::cast<const IndexExpr&>(index).index;
}

bool is_indices(PyObject* object) {
  return nb::isinstance<IndexExpr>(object) || PyTuple_Check(object) || PyList_Check(object);
}

using IndicesLike =
    Hinted<"kiln._core.Index | collections.abc.Sequence[kiln._core.Index]", is_indices>;

Indices to_indices(nb::handle over) {
  return nb::isinstance<IndexExpr>(over) ? Indices(to_index(over)) : converted(over, to_index);
}

using State = Hinted<"tuple[kiln._core.Expr, ...]">;
using CombinerLike = Hinted<
    "collections.abc.Callable[[tuple[kiln._core.Expr, ...], tuple[kiln._core.Expr, ...]], "
    "collections.abc.Sequence[kiln._core.Expr | float]]">;

State to_state(const Tuple& tuple) { return State(nb::tuple(nb::cast(tuple))); }

constexpr const char* kMark = "_kiln_associative";

Combiner to_combiner(nb::handle combine) {
  const Combiner plain = [combine](const Tuple& earlier, const Tuple& later) {
    return converted(call_python(combine, {to_state(earlier), to_state(later)}), to_expr);
  };
  return nb::hasattr(combine, kMark) ? associative(plain) : plain;
}

// The mark goes on a wrapper, so that the function itself stays as it is.
CombinerLike marked(const CombinerLike& combine) {
  const nb::object wrapper = nb::module_::import_("functools").attr("partial")(combine);
  wrapper.attr(kMark) = true;
  return CombinerLike(wrapper);
}

void bind_reductions(nb::module_& module) {
  const auto define_reduction = [&](const char* name, decltype(&max_over) function,
                                    const auto&... doc) {
    module.def(
        name,
        [function](const IndicesLike& over, const ExprLike& x) {
          return function(to_indices(over), at_caller(x));
        },
        doc...);
  };
  define_reduction("max_over", max_over,
                   "`max_over(k, x)` is the greatest `x` over an index, or a list of them.");
  define_reduction("min_over", min_over,
                   "`min_over(k, x)` is the least `x` over an index, or a list of them.");
  // These share a docstring with their overloads for whole tensors, in operations.cpp.
  define_reduction("sum", sum);
  define_reduction("prod", prod);
  define_reduction("any", any);
  define_reduction("all", all);
  define_reduction("argmax", argmax);
  define_reduction("argmin", argmin);
  define_reduction("sort", sort);
  define_reduction("argsort", argsort);
  module.def("cumsum", [](const IndexExpr& along, const ExprLike& x) {
    return cumsum(along.index, at_caller(x));
  });
  module.def(
      "reduce",
      [](const IndicesLike& over, const Exprs& element, const Exprs& initial,
         const CombinerLike& combine) {
        return to_state(reduce(to_indices(over), converted(element, to_expr),
                               converted(initial, to_expr), to_combiner(combine), caller()));
      },
      "over"_a, "element"_a, "initial"_a, "combine"_a,
      "A reduction with your own combiner: `initial` combined with every `element`, in order.\n\n"
      "The state is a tuple. `combine(earlier, later)` is called once, to build the expressions "
      "that join two states. Elements are regrouped, for vectors and threads, only if Kiln proves "
      "it associative or it is marked with `associative`.");
  module.def("associative", marked, "combine"_a,
             "`combine`, with the promise that it is associative, so that its elements may be "
             "regrouped. A reduction or a scan refuses it if sample values show otherwise.");

  const auto define_scan = [&](const char* name, decltype(&scan) function, const char* doc) {
    module.def(
        name,
        [function](const IndexExpr& along, const Exprs& element, const Exprs& initial,
                   const CombinerLike& combine) {
          return to_state(function(along.index, converted(element, to_expr),
                                   converted(initial, to_expr), to_combiner(combine), caller()));
        },
        "along"_a, "element"_a, "initial"_a, "combine"_a, doc);
  };
  define_scan("scan", scan, "Like `reduce`, from 0 up to and including `along`, which stays free.");
  define_scan("reverse_scan", reverse_scan, "Like `scan`, from the last element down to `along`.");
}

}  // namespace

void bind_functions(nb::module_& module) {
  bind_pointwise(module);
  bind_reductions(module);
}

}  // namespace kiln::python
