// Whole programs, from tensors or from text.
#include <kiln/program.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/core/constants.h"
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
      .def("__str__", text_of,
           "Text that `parse` turns into an equal program. It leaves out the values of large "
           "constants.")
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
      // With no constants it is only the text, as it was in release 0.1.
      .def("__getstate__",
           [text_of](const Program& self) -> nb::object {
             const nb::list constants = pickled_constants(self);
             if (constants.size() == 0) return nb::cast(text_of(self));
             return nb::make_tuple(text_of(self), constants);
           })
      .def("__setstate__", [](Program* self, const nb::object& state) {
        const bool is_text = nb::isinstance<nb::str>(state);
        const auto text = nb::cast<std::string>(is_text ? state : nb::object(state[0]));
        const std::vector<Constant> constants =
            is_text ? std::vector<Constant>() : unpickled_constants(state[1]);
        new (self) Program(without_gil([&] { return parse(text, "<text>", constants); }));
      });

  bind_held_values(module);
  using Arrays = Hinted<"collections.abc.Mapping[str, kiln._protocols.ArrayLike]">;
  module.def(
      "parse",
      [](std::string_view text, const PathLike& file, const Arrays& constants) {
        return without_gil([text, name = to_path(file), values = to_constants(constants)] {
          return parse(text, name, values);
        });
      },
      "text"_a, "file"_a = "<text>", nb::kw_only(), "constants"_a = nb::none(),
      "Reads a program in the text form, as `str(program)` writes it. `file` is only the name that "
      "errors give. A `constant` statement without values takes a copy of the array of its name in "
      "`constants`.");
}

}  // namespace kiln::python
