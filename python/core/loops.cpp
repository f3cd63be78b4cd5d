// `iterate` and `until`.
#include <kiln/iterate.h>
#include <kiln/operations.h>
#include <nanobind/stl/vector.h>

#include "python/core/expressions.h"

namespace kiln::python {
namespace {

bool is_sequence(PyObject* object) { return PyTuple_Check(object) || PyList_Check(object); }

/// A scalar is a tensor of rank 0.
Tensor to_carried(nb::handle value) {
  if (nb::isinstance<Tensor>(value)) return nb::cast<Tensor>(value);
  if (is_scalar(value.ptr())) return full({}, to_expr(value), caller());
  refuse_definition("iterate carries tensors, but an initial or a next value is a " +
                    class_name(value));
}

std::vector<Tensor> to_nexts(nb::handle result) {
  if (result.is_none()) refuse_definition("the body of iterate must return the next values");
  return is_sequence(result.ptr()) ? converted(result, to_carried)
                                   : std::vector{to_carried(result)};
}

std::vector<Tensor> iterate_all(const IndexExpr& step, const std::vector<Tensor>& initial,
                                nb::handle body) {
  const nb::object partial = nb::module_::import_("functools").attr("partial");
  const auto on_tensors = [&](const std::vector<Tensor>& carried) {
    const nb::object bound = partial(body, *nb::cast(carried));
    return to_nexts(call_python(bound, {}));
  };
  return iterate(step.index, initial, on_tensors, caller());
}

}  // namespace

void bind_loops(nb::module_& module) {
  using Body = Hinted<
      "collections.abc.Callable[[kiln._core.Tensor], kiln._core.Tensor | kiln._core.Expr | float]">;
  using Several =
      Hinted<"collections.abc.Sequence[kiln._core.Tensor | kiln._core.Expr | float]", is_sequence>;
  using BodyOfSeveral = Hinted<
      "collections.abc.Callable[..., collections.abc.Sequence[kiln._core.Tensor | kiln._core.Expr "
      "| float]]">;
  using Lasts = Hinted<"tuple[kiln._core.Tensor, ...]">;
  module.def(
      "iterate",
      [](const IndexExpr& step, const OperandLike& initial, const Body& body) {
        return iterate_all(step, {to_carried(initial)}, body).front();
      },
      "step"_a, "initial"_a, "body"_a);
  module.def(
      "iterate",
      [](const IndexExpr& step, const Several& initial, const BodyOfSeveral& body) {
        return Lasts(nb::tuple(nb::cast(iterate_all(step, converted(initial, to_carried), body))));
      },
      "step"_a, "initial"_a, "body"_a,
      "Repeats a step for each value of the index `step`, and gives the last value of the tensor "
      "that is carried, or a tuple of them if `initial` is a tuple.\n\n"
      "`body` builds the step. It takes the carried tensors, one argument each, and returns their "
      "next values, of the same shapes and types. It may use `step`, and call `until`. An initial "
      "value made of literals takes the type of its next value, and `body` is called again for "
      "that. A scalar stands for a tensor of rank 0.");
  module.def(
      "until", [](const OperandLike& condition) { until(to_operand(condition)); }, "condition"_a,
      "Ends the loop whose body calls this, after the step in which `condition` is true. It is a "
      "scalar with no free index, or a tensor of rank 0.");
}

}  // namespace kiln::python
