// The language's functions: on scalars and on whole tensors, and over indices.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/core/expressions.h"

namespace kiln::python {
namespace {

Operand at_caller(nb::handle scalar) { return {to_expr(scalar), caller()}; }

void define_unary(nb::module_& module, const char* name, Expr (*function)(const Operand&)) {
  module.def(name, [function](const ExprLike& x) { return function(at_caller(x)); });
  module.def(name, [name, function](const Tensor& x) {
    return elementwise(name, {x}, [function](const Tuple& e) { return function(e[0]); }, caller());
  });
}

void define_binary(nb::module_& module, const char* name,
                   Expr (*function)(const Operand&, const Operand&)) {
  module.def(name, [function](const ExprLike& a, const ExprLike& b) {
    return function(at_caller(a), at_caller(b));
  });
  module.def(name, [name, function](const OperandLike& a, const OperandLike& b) {
    const auto scalar = [function](const Tuple& e) { return function(e[0], e[1]); };
    return elementwise(name, {to_operand(a), to_operand(b)}, scalar, caller());
  });
}

void define_ternary(nb::module_& module, const char* name,
                    Expr (*function)(const Operand&, const Operand&, const Operand&)) {
  module.def(name, [function](const ExprLike& a, const ExprLike& b, const ExprLike& c) {
    return function(at_caller(a), at_caller(b), at_caller(c));
  });
  module.def(
      name, [name, function](const OperandLike& a, const OperandLike& b, const OperandLike& c) {
        const auto scalar = [function](const Tuple& e) { return function(e[0], e[1], e[2]); };
        return elementwise(name, {to_operand(a), to_operand(b), to_operand(c)}, scalar, caller());
      });
}

void bind_pointwise(nb::module_& module) {
  define_ternary(module, "where", where);
  define_ternary(module, "clamp", clamp);
  define_ternary(module, "fma", fma);
  define_binary(module, "min", min);
  define_binary(module, "max", max);
  define_binary(module, "pow", pow);
  define_binary(module, "logical_and", operator&&);
  define_binary(module, "logical_or", operator||);
  using Unary = std::pair<const char*, Expr (*)(const Operand&)>;
  for (const auto& [name, function] : std::initializer_list<Unary>{
           {"logical_not", operator!}, {"abs", abs},     {"floor", floor},     {"ceil", ceil},
           {"round", round},           {"sqrt", sqrt},   {"rsqrt", rsqrt},     {"exp", exp},
           {"exp2", exp2},             {"expm1", expm1}, {"log", log},         {"log2", log2},
           {"log1p", log1p},           {"sin", sin},     {"cos", cos},         {"tanh", tanh},
           {"erf", erf},               {"isnan", isnan}, {"sigmoid", sigmoid}, {"relu", relu},
           {"silu", silu},             {"gelu", gelu},   {"gelu_tanh", gelu_tanh}}) {
    define_unary(module, name, function);
  }
  module.def("cast", [](DType type, const ExprLike& x) { return cast(type, at_caller(x)); });
  module.def("cast", [](DType type, const Tensor& x) { return cast(type, x, caller()); });
  module.attr("inf") = inf;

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

void bind_folds(nb::module_& module) {
  using Reduction = std::pair<const char*, Expr (*)(const Indices&, const Operand&)>;
  for (const Reduction& reduction : std::initializer_list<Reduction>{{"sum", sum},
                                                                     {"prod", prod},
                                                                     {"max_over", max_over},
                                                                     {"min_over", min_over},
                                                                     {"any", any},
                                                                     {"all", all},
                                                                     {"argmax", argmax},
                                                                     {"argmin", argmin}}) {
    module.def(reduction.first,
               [function = reduction.second](const IndicesLike& over, const ExprLike& x) {
                 return function(to_indices(over), at_caller(x));
               });
  }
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
      "`initial` combined with every element, in order. `combine(earlier, later)` is called once. "
      "Elements are regrouped only if algebra proves it associative, or it is marked so.");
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
  bind_folds(module);
}

}  // namespace kiln::python
