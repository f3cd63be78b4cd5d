// Whole programs, from tensors or from text.
#include <kiln/program.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/core/names.h"
#include "python/core/options.h"

namespace kiln::python {

void bind_programs(nb::module_& module) {
  nb::class_<Parameter>(module, "Parameter", "One input or output of a program.")
      .def_ro("name", &Parameter::name, "The tensor's name, which is unique in its program.")
      .def_ro("type", &Parameter::type, "The type of its elements.")
      .def_ro("rank", &Parameter::rank, "The number of its dimensions.")
      .def_ro("constant", &Parameter::constant, "For an input: whether it is bound once.")
      .def_ro("in_place", &Parameter::in_place,
              "For an output in place: its input's position among the inputs.")
      .def("__repr__", [](const Parameter& self) {
        return "<kiln.Parameter " + self.name + ": " + std::string(to_string(self.type)) +
               " of rank " + std::to_string(self.rank) + ">";
      });

  const auto text_of = [](const Program& self) {
    return without_gil([&] { return to_string(self); });
  };
  nb::class_<Program>(module, "Program",
                      "An immutable graph of tensors, with its arguments in a fixed order.")
      .def(
          "__init__",
          [](Program* self, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
             const std::vector<std::pair<Tensor, Tensor>>& in_place) {
            ProgramOptions options;
            for (const auto& [output, input] : in_place)
              options.in_place.push_back({output, input});
            const Location where = caller();
            new (self)
                Program(reading_tensors([&] { return Program(inputs, outputs, options, where); }));
          },
          "inputs"_a, "outputs"_a, nb::kw_only(), "in_place"_a = nb::tuple(),
          "`inputs` must hold every input that the outputs depend on. Each pair in `in_place` is "
          "an output, and the input whose storage it reuses.")
      .def_prop_ro("inputs", &Program::inputs, nb::rv_policy::copy,
                   "The inputs, in the order in which a call passes them.")
      .def_prop_ro("outputs", &Program::outputs, nb::rv_policy::copy,
                   "The outputs, in the order in which a call returns them.")
      .def_prop_ro("size_names", &Program::size_names,
                   "The sizes that the arguments depend on, in the order of their first use.")
      .def("__str__", text_of, "Text that `parse` turns into an equal program.")
      .def(
          "__eq__",
          [](const Program& self, nb::handle other) {
            return nb::isinstance<Program>(other) && self == nb::cast<const Program&>(other);
          },
          "other"_a.none())
      .def("__hash__",
           [](const Program& self) {
             std::string names;
             for (const Parameter& input : self.inputs()) names += input.name;
             for (const Parameter& output : self.outputs()) names += output.name;
             return std::hash<std::string>()(names);
           })
      .def("__getstate__", text_of)
      .def("__setstate__", [](Program* self, std::string_view text) {
        new (self) Program(without_gil([&] { return parse(text); }));
      });

  module.def(
      "parse",
      [](std::string_view text, const PathLike& file) {
        return without_gil([text, name = to_path(file)] { return parse(text, name); });
      },
      "text"_a, "file"_a = "<text>",
      "Reads a program in the text form, as `str(program)` writes it. `file` is only the name that "
      "errors give.");
}

}  // namespace kiln::python
