// Differentiation, from program to program.
#include <kiln/grad.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/core/names.h"
#include "python/core/options.h"

namespace kiln::python {
namespace {

std::vector<TensorName> to_names(nb::handle tensors, const std::string& keyword) {
  if (tensors.is_none()) return {};
  if (nb::isinstance<nb::str>(tensors)) {
    nb::raise_type_error("%s is a list of names", keyword.c_str());
  }
  std::vector<TensorName> names = converted(tensors, to_tensor_name);
  // To GradOptions, an empty list means all.
  if (names.empty()) refuse_definition("grad: " + keyword + " is empty; None means all the floats");
  return names;
}

template <typename Result>
void define(nb::module_& module, const char* name,
            Result (*function)(const Program&, const GradOptions&), const auto&... doc) {
  const auto wrapper = [function](const Program& program, const TensorNames& inputs,
                                  const TensorNames& outputs) {
    const GradOptions options{.inputs = to_names(inputs, "inputs"),
                              .outputs = to_names(outputs, "outputs")};
    return without_gil([&] { return function(program, options); });
  };
  module.def(name, wrapper, "program"_a, nb::kw_only(), "inputs"_a = nb::none(),
             "outputs"_a = nb::none(), doc...);
}

std::pair<Program, Program> as_pair(const Program& program, const GradOptions& options) {
  const ForwardBackward passes = forward_and_backward(program, options);
  return {passes.forward, passes.backward};
}

}  // namespace

void bind_gradients(nb::module_& module) {
  define<Program>(module, "grad", grad);
  module.def(
      "grad",
      [](const Tensor& loss, const std::vector<Tensor>& inputs) {
        return reading_tensors([&, where = caller()] { return grad(loss, inputs, where); });
      },
      "loss"_a, "inputs"_a,
      "Differentiates in reverse mode.\n\n"
      "Of a program, it gives a program that takes all of the inputs, then a seed (the gradient of "
      "an output) for each of `outputs`, and computes the gradients of `inputs`. None means all "
      "that are floats.\n\n"
      "Of a tensor `loss`, it gives the gradients of the sum of its elements, as tensors.");
  define(
      module, "value_and_grad", value_and_grad,
      "Like `grad` of a program, but the result computes all of the outputs before the gradients.");
  define(module, "forward_and_backward", as_pair,
         "The forward and the backward pass of a program, as two programs.\n\n"
         "The first gives the outputs, then the tensors that it saves. The second takes some of "
         "the first's arguments, by name, then the seeds, and gives the gradients. The keywords "
         "are those of `grad`.");
}

}  // namespace kiln::python
