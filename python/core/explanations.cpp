// explain, and what it finds.
#include <kiln/explain.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/core/compiler.h"

namespace kiln::python {
namespace {

Explanation explain_kernel(const Program& program, Device device, const CompileOptions& kernel,
                           bool measure, const ExamplesLike& inputs) {
  const Examples examples(inputs, program);
  const ExplainOptions options{.measure = measure, .inputs = examples.buffers()};
  return without_gil([&] { return explain(program, device, kernel, options); });
}

void bind_groups(nb::handle scope) {
  using Verdict = Explanation::Verdict;
  nb::class_<Verdict>(scope, "Verdict", "What bounds a group, and how near it comes.")
      .def_prop_ro(
          "bound", [](const Verdict& self) { return to_string(self.bound); },
          "'compute', 'memory' or 'overhead'.")
      .def_ro("seconds", &Verdict::seconds, "Of one call of this group alone.")
      .def_ro("share", &Verdict::share, "The least time that the ceilings allow, over `seconds`.")
      .def_ro("advice", &Verdict::advice, "What would help.");

  using Group = Explanation::Group;
  nb::class_<Group>(scope, "Group", "Tensors that are computed together, block by block.")
      .def_ro("name", &Group::name)
      .def_ro("tensors", &Group::tensors)
      .def_ro("why_apart", &Group::why_apart, "Why it is not part of a group that reads it.")
      .def_ro("operations", &Group::operations, "If each needed value is computed once.")
      .def_ro("bytes", &Group::bytes, "If each element is moved once.")
      .def_prop_ro("intensity", &Group::intensity, "Operations a byte.")
      .def_ro("verdict", &Group::verdict, nb::rv_policy::copy, "None if it was not measured.")
      .def("__repr__",
           [](const Group& self) { return "<kiln.Explanation.Group " + self.name + ">"; });
}

void bind_explanation(nb::module_& module) {
  const auto unlocked = nb::call_guard<Unlocked>();
  nb::class_<Explanation> explanation(
      module, "Explanation", "Why a kernel takes the time that it does. Print it for a summary.");
  bind_groups(explanation);
  explanation
      .def_prop_ro("groups", &Explanation::groups, nb::rv_policy::move, "In the order they run.")
      .def_prop_ro("seconds", &Explanation::seconds, "Of one call, or None if it was not measured.")
      .def_prop_ro("schedule", &Explanation::schedule, "The complete schedule.")
      .def_prop_ro("origin", [](const Explanation& self) { return to_string(self.origin()); })
      .def_prop_ro(
          "sizes",
          [](const Explanation& self) {
            nb::typed<nb::dict, nb::str, int> sizes;
            for (const SizeValue& size : self.sizes()) sizes[size.name.c_str()] = size.value;
            return sizes;
          },
          "The value of each size that the schedule was made for.")
      .def("loops", &Explanation::loops, unlocked, "The loops that the schedule produces.")
      .def("workspace_bytes", &Explanation::workspace_bytes, unlocked,
           "The scratch memory of one call, unless this machine cannot run the target.")
      .def("resources", &Explanation::resources, unlocked,
           "For a GPU, each kernel's blocks, threads, registers, spills and shared memory.")
      .def("source", &Explanation::source, unlocked, "LLVM IR, or CUDA C++.")
      .def("assembly", &Explanation::assembly, unlocked, "Assembly, or PTX.")
      .def("to_json", &to_json, unlocked, "What `kiln explain --json` prints.")
      .def("to_html", &to_html, unlocked, "One self-contained page, with the roofline plot.")
      .def("__str__", [](const Explanation& self) { return to_string(self); }, unlocked);
}

}  // namespace

void bind_explanations(nb::module_& module) {
  bind_explanation(module);
  define_with_options(module, "explain", explain_kernel, "measure"_a = true,
                      "inputs"_a = nb::none(),
                      "Describes the kernel that `compile` gives for the same arguments.\n\n"
                      "With `measure`, it times the kernel, on `inputs` or on random data.");
}

}  // namespace kiln::python
