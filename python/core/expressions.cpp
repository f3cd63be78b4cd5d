// Sizes, indices, expressions and tensors.
#include "python/core/expressions.h"

#include <kiln/facts.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "python/core/names.h"
#include "python/core/subscripts.h"

namespace kiln::python {
namespace {

using ExprTuple = Hinted<"tuple[kiln._core.Expr, ...]">;

bool is_real_number(PyObject* object) {
  const nb::object real = nb::module_::import_("numbers").attr("Real");
  return call_python(nb::builtins()["isinstance"], {object, real}).is(Py_True);
}

void bind_scalars(nb::module_& module, nb::class_<Expr>& expr) {
  expr.def_prop_ro("type", &Expr::type, "The type that a tensor defined as this expression has.")
      .def("__repr__",
           [](const Expr& self) {
             return "<kiln.Expr " + std::string(to_string(self.type())) + ">";
           })
      .def("__bool__", [](const Expr& /*self*/) -> bool {
        refuse_definition(
            "an expression has no value until a kernel runs: choose with kiln.where, "
            "and write &, | and ~ for and, or and not");
      });

  nb::class_<SizeExpr, Expr>(
      module, "Size",
      "A symbolic length, whose value is given when a program is compiled or called.\n\n"
      "Two sizes of the same name are the same size.")
      .def(
          "__init__",
          [](SizeExpr* self, std::string name, std::optional<std::int64_t> declared) {
            new (self) SizeExpr(Size(std::move(name), declared, caller()));
          },
          "name"_a, "declared"_a = nb::none(),
          "`declared` is the value to tune with, and the one used when nothing else gives any.")
      .def_prop_ro(
          "name", [](const SizeExpr& self) { return self.size.name(); },
          "The name by which `sizes=` refers to it.")
      .def("__repr__", [](const SizeExpr& self) { return "<kiln.Size " + self.size.name() + ">"; });

  module.def(
      "require",
      [](const ExprLike& fact) {
        const Operand condition(to_expr(fact), caller());
        const std::scoped_lock lock(names_lock());
        require(condition);
      },
      "fact"_a,
      "Declares a fact about sizes, such as `T <= 512`, `D == H * 64` or `N % 4 == 0`.\n\n"
      "A call whose sizes break it is refused. The `Size` objects that it mentions keep it: "
      "operations on tensors use it from then on, and so does any `Program` that is then made with "
      "one of them.");

  nb::class_<IndexExpr, Expr>(module, "Index",
                              "A variable that runs from 0 to its extent, exclusive.")
      .def(
          "__init__",
          [](IndexExpr* self, std::string name, const ExprLike& extent) {
            new (self) IndexExpr(Index(std::move(name), to_expr(extent), caller()));
          },
          "name"_a, "extent"_a,
          "`extent` is integer arithmetic on sizes. A negative extent is empty.")
      .def_prop_ro(
          "name", [](const IndexExpr& self) { return self.index.name(); },
          "The name by which a schedule refers to it.")
      .def_prop_ro(
          "extent", [](const IndexExpr& self) { return self.index.extent(); },
          "How many values it takes.")
      .def("__repr__",
           [](const IndexExpr& self) { return "<kiln.Index " + self.index.name() + ">"; });
}

void bind_tensors(nb::module_& module, nb::class_<Tensor>& tensor) {
  tensor.def(nb::init<>())
      .def(
          "__init__",
          [](Tensor* self, std::string name) { new (self) Tensor(std::move(name), caller()); },
          "name"_a,
          "A tensor that is yet to be defined. Names need not differ: a `Program` adds `_2`, `_3` "
          "and so on.")
      .def_prop_ro("name", &Tensor::name, "The name by which schedules and errors refer to it.")
      .def(
          "named",
          [](const Tensor& self, std::string name) {
            const std::scoped_lock lock(names_lock());
            return self.named(std::move(name), caller());
          },
          "name"_a, "Renames this tensor, and returns it.")
      .def_prop_ro(
          "type", [](const Tensor& self) { return self.type(caller()); },
          "The type of its elements. It must have been defined.")
      .def_prop_ro(
          "rank", [](const Tensor& self) { return self.rank(caller()); },
          "The number of its dimensions. It must have been defined.")
      .def_prop_ro(
          "shape",
          [](const Tensor& self) { return ExprTuple(nb::tuple(nb::cast(self.shape(caller())))); },
          "The extent of each dimension, as an expression of sizes. It must have been defined.")
      .def("__repr__", [](const Tensor& self) { return "<kiln.Tensor " + self.name() + ">"; })
      .def("__bool__", [](const Tensor& /*self*/) -> bool {
        refuse_definition("a tensor has no value until a kernel runs: choose with kiln.where");
      });
  // Python would otherwise iterate by reading X[0], X[1]... without end.
  nb::setattr(tensor, "__iter__", nb::none());

  const auto define_input = [&](const char* name, decltype(&input) make, const char* doc) {
    module.def(
        name,
        [make](std::string tensor_name, DType type, const Exprs& shape) {
          return make(std::move(tensor_name), type, converted(shape, to_expr), caller());
        },
        "name"_a, "type"_a, "shape"_a, doc);
  };
  define_input("input", input,
               "Declares a tensor that each call passes. `shape` has integers, sizes or arithmetic "
               "on them.");
  define_input("constant_input", constant_input,
               "Declares an input that `Kernel.bind` takes once, such as weights, so that it is "
               "packed ahead of the calls.");

  const auto define_scatter = [&](const char* name, decltype(&scatter) make, const char* doc) {
    module.def(
        name,
        [make](const Tensor& base, const Exprs& position, const ExprLike& value) {
          return make(base, converted(position, to_expr), {to_expr(value), caller()});
        },
        "base"_a, "position"_a, "value"_a, doc);
  };
  define_scatter("scatter", scatter,
                 "A copy of `base` with `value` written at `position`, for all values of the "
                 "indices that the two mention. Where several writes meet, one of them wins.");
  define_scatter("scatter_add", scatter_add,
                 "Like `scatter`, but each write adds to the element, as in a histogram.");
  define_scatter("scatter_max", scatter_max,
                 "Like `scatter`, but each element keeps its greatest value.");
  define_scatter("scatter_min", scatter_min,
                 "Like `scatter`, but each element keeps its least value.");
}

}  // namespace

bool is_scalar(PyObject* object) {
  if (nb::isinstance<Expr>(object) || PyLong_Check(object) || PyFloat_Check(object)) return true;
  return !nb::isinstance<Tensor>(object) && is_real_number(object);
}

Expr to_expr(nb::handle scalar) {
  if (nb::isinstance<Expr>(scalar)) return nb::cast<Expr>(scalar);
  if (!is_scalar(scalar.ptr())) {
    refuse_definition("expected an expression or a number, but got a " + class_name(scalar));
  }
  if (PyBool_Check(scalar.ptr())) return scalar.is(Py_True);
  if (PyIndex_Check(scalar.ptr()) == 0) return static_cast<double>(nb::float_(scalar));
  if (std::int64_t value = 0; nb::try_cast(scalar, value)) return value;
  std::uint64_t value = 0;
  if (!nb::try_cast(scalar, value)) {
    refuse_definition(std::string("the literal ") + nb::str(scalar).c_str() +
                      " does not fit in i64 or u64");
  }
  return value;
}

std::optional<Expr> to_optional_expr(nb::handle scalar) {
  return scalar.is_none() ? std::nullopt : std::optional(to_expr(scalar));
}

// An array is taken only to be refused, since Python's own error would give no way out.
bool is_operand(PyObject* object) {
  return nb::isinstance<Tensor>(object) || is_scalar(object) || nb::hasattr(object, "__dlpack__");
}

TensorOperand to_operand(nb::handle operand) {
  if (nb::isinstance<Tensor>(operand)) return {nb::cast<const Tensor&>(operand), caller()};
  if (!is_scalar(operand.ptr()) && nb::hasattr(operand, "__dlpack__")) {
    throw nb::type_error(
        "an array is not a tensor of a program: declare a kiln.input and pass it to the call, or "
        "wrap it in kiln.constant");
  }
  return {to_expr(operand), caller()};
}

void bind_expressions(nb::module_& module) {
  nb::class_<Expr> expr(
      module, "Expr",
      "A symbolic scalar, which may depend on sizes, indices and elements of tensors.\n\n"
      "Arithmetic, bitwise and comparison operators follow NumPy, and give expressions. It has no "
      "value until a kernel runs, so choose with `where`, not with `if`.");
  nb::class_<Tensor> tensor(
      module, "Tensor",
      "A symbolic tensor, which `Y[i, j] = ...` defines once. It holds no data.\n\n"
      "Operators apply to each element, with NumPy's broadcasting, and `@` is `matmul`.");
  bind_operators(expr, tensor);
  bind_scalars(module, expr);
  bind_tensors(module, tensor);
  bind_subscripts(tensor);
}

}  // namespace kiln::python
