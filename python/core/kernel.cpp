// Calling kernels.
#include "python/core/kernel.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <utility>

#include "python/core/argument_views.h"
#include "python/core/options.h"

namespace kiln::python {
namespace {

using Objects = std::span<PyObject* const>;

/// That of the first array on the device. A GPU's kernel may have scalars on the host too.
const Library& library_of_results(Objects inputs, std::span<const Buffer> buffers, Device device) {
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (!is_number(inputs[place]) && buffers[place].device() == device) {
      return library_of(inputs[place]);
    }
  }
  return default_library(device);
}

/// Adds `workspace`, last.
std::span<std::byte> add_workspace(ArgumentViews& views, nb::handle workspace, Device device) {
  views.add(workspace, "the workspace", "");
  const Buffer& memory = views.buffers().back();
  if (!memory.dense() || !memory.writable() || memory.device() != device) {
    refuse_argument("the workspace must be dense, writable and on " + to_string(device));
  }
  return {static_cast<std::byte*>(memory.data()), memory.element_count() * size_of(memory.type())};
}

/// Adds `outputs` after the inputs that `views` has, and runs the kernel.
void run(const CallableKernel& self, ArgumentViews& views, Objects outputs, nb::handle workspace,
         CallOptions& options) {
  const std::vector<Parameter>& parameters = self.program.outputs();
  const std::size_t input_count = views.buffers().size();
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    views.add(outputs[place], "output",
              place < parameters.size() ? std::string_view(parameters[place].name) : "");
  }
  options.stream = views.stream();
  const Device device = self.kernel.device();
  const auto input_views = [&] { return views.buffers().first(input_count); };
  const auto output_views = [&] { return views.buffers().subspan(input_count, outputs.size()); };

  nb::object allocated;
  if (const Library* allocator = views.workspace_allocator();
      allocator != nullptr && workspace.is_none()) {
    // This may compile a variant.
    if (const std::size_t bytes = without_gil(
            [&] { return self.kernel.workspace_bytes(input_views(), output_views(), options); })) {
      allocated = allocator->allocate(device, u8, Dims(bytes), options.stream);
      options.workspace = add_workspace(views, allocated, device);
    }
  }
  PyObject* const given = workspace.ptr();
  if (!workspace.is_none()) options.workspace = add_workspace(views, workspace, device);
  writing(Objects(&given, workspace.is_none() ? 0 : 1), [&] {
    const Unlocked unlocked;
    self.kernel(input_views(), output_views(), options);
    if (views.must_wait()) synchronize(device, options.stream);
  });
}

nb::object call_with_results(const CallableKernel& self, ArgumentViews& views, Objects inputs,
                             nb::handle workspace, CallOptions& options) {
  const Device device = self.kernel.device();
  const std::vector<Dims> shapes = self.kernel.output_shapes(views.buffers(), options);
  const Library& library = library_of_results(inputs, views.buffers(), device);
  nb::list results;
  for (std::size_t place = 0; place < shapes.size(); ++place) {
    const DType type = self.program.outputs()[place].type;
    results.append(library.allocate(device, type, shapes[place], views.stream()));
  }
  run(self, views, items_of(results), workspace, options);
  for (std::size_t place = 0; place < shapes.size(); ++place) {
    results[place] = library.adopt(results[place]);
  }
  return shapes.size() == 1 ? nb::object(results[0]) : nb::tuple(results);
}

nb::object call(const CallableKernel& self, const nb::args& arguments, nb::handle out,
                nb::handle sizes, int threads, nb::handle stream, nb::handle workspace) {
  const Objects inputs = items_of(arguments);
  CallOptions options{.sizes = to_sizes(sizes), .threads = threads};
  // A list is copied, since another thread could change it while the kernel runs.
  const nb::object given = PyList_Check(out.ptr()) ? nb::tuple(out) : nb::borrow(out);
  PyObject* const only = given.ptr();
  const Objects outputs = PyTuple_Check(only) ? items_of(given) : Objects(&only, 1);

  ArgumentViews views(self.kernel.device(), stream, inputs, out.is_none() ? Objects() : outputs);
  views.reserve(inputs.size() + self.program.outputs().size());
  views.add_inputs(inputs, self.inputs);
  if (out.is_none()) return call_with_results(self, views, inputs, workspace, options);

  writing(outputs, [&] { run(self, views, outputs, workspace, options); });
  return nb::borrow(out);
}

/// The class's own slot for a call, which looks `__call__` up and matches its keywords.
ternaryfunc call_with_any_keywords = nullptr;

/// Spares all that for a call with no keyword but `out`.
PyObject* call_directly(PyObject* self, PyObject* inputs, PyObject* keywords) {
  static PyObject* const kOut = PyUnicode_InternFromString("out");
  const Py_ssize_t count = keywords != nullptr ? PyDict_GET_SIZE(keywords) : 0;
  PyObject* const out = count == 0   ? Py_None
                        : count == 1 ? PyDict_GetItem(keywords, kOut)
                                     : nullptr;
  if (out == nullptr || !nb::inst_ready(self))
    return call_with_any_keywords(self, inputs, keywords);
  try {
    const nb::handle none = Py_None;
    return call(*nb::inst_ptr<CallableKernel>(self), nb::borrow<nb::args>(inputs), nb::borrow(out),
                none, 0, none, none)
        .release()
        .ptr();
  } catch (const std::exception&) {
    // nanobind translates only what its own functions throw.
    const auto rethrow = [thrown = std::current_exception()] { std::rethrow_exception(thrown); };
    return PyObject_CallNoArgs(nb::cpp_function(rethrow).ptr());
  }
}

CallableKernel bind_constants(const CallableKernel& self, const nb::args& arguments) {
  std::vector<Parameter> constants;
  std::vector<Parameter> varying;
  for (const Parameter& input : self.program.inputs()) {
    (input.constant ? constants : varying).push_back(input);
  }
  ArgumentViews views(self.kernel.device(), nb::none(), items_of(arguments));
  views.add_inputs(items_of(arguments), constants);
  return {without_gil([&] { return self.kernel.bind(views.buffers()); }), self.program, varying};
}

nb::list output_shapes(const CallableKernel& self, const nb::args& arguments, nb::handle sizes) {
  ArgumentViews views(self.kernel.device(), nb::none(), items_of(arguments));
  views.add_inputs(items_of(arguments), self.inputs);
  nb::list shapes;
  for (const Dims& shape : self.kernel.output_shapes(views.buffers(), {.sizes = to_sizes(sizes)})) {
    shapes.append(to_tuple(shape));
  }
  return shapes;
}

std::size_t workspace_bytes(const CallableKernel& self, const nb::args& arguments, nb::handle out,
                            nb::handle sizes, int threads) {
  ArgumentViews views(self.kernel.device(), nb::none(), items_of(arguments));
  views.add_inputs(items_of(arguments), self.inputs);
  if (PyList_Check(out.ptr()) || PyTuple_Check(out.ptr())) {
    for (const nb::handle output : out) views.add(output, "an output", "");
  } else if (!out.is_none()) {
    views.add(out, "the output", "");
  }
  const std::span<const Buffer> buffers = views.buffers();
  const std::size_t inputs = arguments.size();
  const CallOptions options = {.sizes = to_sizes(sizes), .threads = threads};
  return without_gil([&] {
    return self.kernel.workspace_bytes(buffers.first(inputs), buffers.subspan(inputs), options);
  });
}

std::string names_of(const std::vector<Parameter>& parameters) {
  std::string names;
  for (const Parameter& parameter : parameters)
    names += (names.empty() ? "" : ", ") + parameter.name;
  return names;
}

}  // namespace

#define KILN_INPUTS "self, *inputs: kiln._protocols.ArrayLike | float"
#define KILN_OUT "out: kiln._protocols.Outputs | None = None"
#define KILN_SIZES "sizes: kiln._protocols.Sizes | None = None"

void bind_kernels(nb::module_& module) {
  nb::class_<CallableKernel>(module, "Kernel",
                             "A compiled program, which many threads may call at once.",
                             nb::is_weak_referenceable())
      .def("__call__", &call, "inputs"_a, "out"_a = nb::none(), "sizes"_a = nb::none(),
           "threads"_a = 0, "stream"_a = nb::none(), "workspace"_a = nb::none(),
           nb::sig("def __call__(" KILN_INPUTS ", " KILN_OUT ", " KILN_SIZES
                   ", threads: int = 0, stream: kiln._protocols.StreamLike | None = None"
                   ", workspace: kiln._protocols.ArrayLike | None = None) -> typing.Any"),
           "Runs the kernel, and returns the output or a tuple of them.\n\n"
           "Args:\n"
           "    inputs: Arrays in the program's order. A number serves for rank 0.\n"
           "    out: Where to write. By default, new arrays of the first input's library.\n"
           "    sizes: Values for the sizes that no shape gives.\n"
           "    threads: Another thread count for this call.\n"
           "    stream: On a GPU, the stream to queue the call on.\n"
           "    workspace: Your own scratch memory, of at least `workspace_bytes`.")
      .def("bind", &bind_constants, nb::sig("def bind(" KILN_INPUTS ") -> kiln._core.Kernel"),
           "Takes the constant inputs, and returns a kernel whose calls omit them. That kernel "
           "keeps its own packed copy.")
      .def("output_shapes", &output_shapes, "inputs"_a, "sizes"_a = nb::none(),
           nb::sig("def output_shapes(" KILN_INPUTS ", " KILN_SIZES ") -> list[tuple[int, ...]]"),
           "The shape that each output must have in a call with these inputs.")
      .def("workspace_bytes", &workspace_bytes, "inputs"_a, "out"_a = nb::none(),
           "sizes"_a = nb::none(), "threads"_a = 0,
           nb::sig("def workspace_bytes(" KILN_INPUTS ", " KILN_OUT ", " KILN_SIZES
                   ", threads: int = 0) -> int"),
           "The bytes of scratch memory that a call with these arguments would use.")
      .def_prop_ro(
          "program", [](const CallableKernel& self) { return self.program; },
          "The program that it was compiled from.")
      .def_prop_ro(
          "device", [](const CallableKernel& self) { return self.kernel.device(); },
          "Where it runs, and where its arguments must be.")
      .def_prop_ro(
          "schedule", [](const CallableKernel& self) { return self.kernel.schedule(); },
          "Its schedule, with every decision filled in.")
      .def_prop_ro(
          "origin", [](const CallableKernel& self) { return to_string(self.kernel.origin()); },
          "Where the schedule came from: 'default', 'tuned', 'nearest' or 'given'.")
      .def_prop_ro(
          "from_cache", [](const CallableKernel& self) { return self.kernel.from_cache(); },
          "Whether the machine code was loaded from the cache, rather than compiled.")
      .def("__repr__", [](const CallableKernel& self) {
        return "<kiln.Kernel (" + names_of(self.inputs) + ") -> " +
               names_of(self.program.outputs()) + " on " + to_string(self.kernel.device()) + ">";
      });
  auto* type = reinterpret_cast<PyTypeObject*>(nb::type<CallableKernel>().ptr());
  call_with_any_keywords = std::exchange(type->tp_call, call_directly);
}

}  // namespace kiln::python
