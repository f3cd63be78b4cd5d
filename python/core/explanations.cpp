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
  nb::class_<Verdict>(scope, "Verdict",
                      "What limits a group's speed, and how near to that limit it runs.")
      .def_prop_ro(
          "bound", [](const Verdict& self) { return to_string(self.bound); },
          "The limit: 'compute', 'memory' or 'overhead'.")
      .def_ro("seconds", &Verdict::seconds, "The time of one call of this group alone.")
      .def_ro("share", &Verdict::share,
              "The least time that the machine's peak rates allow, divided by `seconds`.")
      .def_ro("advice", &Verdict::advice, "Sentences that say what would make it faster.");

  using Group = Explanation::Group;
  nb::class_<Group>(scope, "Group",
                    "A fused group: tensors that are computed together, block by block.")
      .def_ro("name", &Group::name, "What the report calls it.")
      .def_ro("tensors", &Group::tensors,
              "The names of the tensors that it computes, stored or not.")
      .def_ro("why_apart", &Group::why_apart,
              "Why it is not fused into a group that reads it. Empty if none does.")
      .def_ro("operations", &Group::operations,
              "Its arithmetic operations, if each needed value is computed once.")
      .def_ro("bytes", &Group::bytes,
              "The bytes that it reads and writes, if each element is moved once.")
      .def_prop_ro("intensity", &Group::intensity,
                   "Its arithmetic intensity: `operations` divided by `bytes`.")
      .def_ro("verdict", &Group::verdict, nb::rv_policy::copy,
              "What limits its speed, or None if it was not measured.")
      .def_ro("count", &Group::count,
              "How many times it runs in a call. The other figures are for once.")
      .def("__repr__",
           [](const Group& self) { return "<kiln.Explanation.Group " + self.name + ">"; });

  using Part = Explanation::Part;
  nb::class_<Part>(scope, "Part",
                   "A part of a large program, which stands for all its equal steps.")
      .def_ro("name", &Part::name, "The names of the results of its first step.")
      .def_ro("count", &Part::count,
              "The number of its steps in a call, or 0 if it runs when the constants are bound.")
      .def_prop_ro(
          "origin", [](const Part& self) { return to_string(self.origin); },
          "Where its schedule came from: 'default', 'tuned', 'nearest' or 'given'.")
      .def_ro("seconds", &Part::seconds, "The time of one step, or None if it was not measured.")
      .def_ro("share", &Part::share, "What all its steps take of the time of a call, from 0 to 1.")
      .def_ro("groups", &Part::groups, nb::rv_policy::copy, "Its fused groups.")
      .def("__repr__",
           [](const Part& self) { return "<kiln.Explanation.Part " + self.name + ">"; });
}

void bind_explanation(nb::module_& module) {
  const auto unlocked = nb::call_guard<Unlocked>();
  nb::class_<Explanation> explanation(
      module, "Explanation", "Why a kernel takes the time that it does. Print it for a summary.");
  bind_groups(explanation);
  explanation
      .def_prop_ro("groups", &Explanation::groups, nb::rv_policy::move,
                   "The fused groups, in the order in which they first run.")
      .def_prop_ro("parts", &Explanation::parts, nb::rv_policy::move,
                   "The parts of a large program. Empty for one kernel.")
      .def_prop_ro("seconds", &Explanation::seconds,
                   "The median time of one call, or None if it was not measured.")
      .def_prop_ro("schedule", &Explanation::schedule,
                   "The schedule, with every decision filled in.")
      .def_prop_ro(
          "origin", [](const Explanation& self) { return to_string(self.origin()); },
          "Where the schedule came from: 'default', 'tuned', 'nearest' or 'given'.")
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
      .def("source", &Explanation::source, unlocked,
           "The generated code: LLVM IR, or for a GPU CUDA C++.")
      .def("assembly", &Explanation::assembly, unlocked,
           "The compiled code: assembly, or for a GPU PTX.")
      .def("to_json", &to_json, unlocked, "What `kiln explain --json` prints.")
      .def("to_html", &to_html, unlocked, "One self-contained page, with the roofline plot.")
      .def("__str__", [](const Explanation& self) { return to_string(self); }, unlocked);
}

}  // namespace

void bind_explanations(nb::module_& module) {
  bind_explanation(module);
  define_with_options(
      module, "explain", explain_kernel, "measure"_a = true, "inputs"_a = nb::none(),
      "A roofline analysis of the kernel that `compile` gives for the same arguments.\n\n"
      "Args:\n"
      "    measure: Whether to time the kernel and the machine, or only to count the work.\n"
      "    inputs: All the inputs, as an example to time with. By default, random data.");
}

}  // namespace kiln::python
