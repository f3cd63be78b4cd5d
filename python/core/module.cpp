// The extension kiln._core, which the package kiln re-exports.
#include <cstring>
#include <exception>

#include "codegen/cuda/delay_exit.h"
#include "python/core/binding.h"

namespace kiln::python {
namespace {

/// Raises a kiln::Error as an instance of `error_class`.
void translate(const std::exception_ptr& thrown, void* error_class) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A Ctrl-C that is pending may be its cause, by killing a worker as it started.
    if (PyErr_CheckSignals() != 0) return;
    // A message may quote a file's name or its bytes, which need not be UTF-8.
    const auto length = static_cast<Py_ssize_t>(std::strlen(error.what()));
    const nb::object arguments =
        nb::steal(Py_BuildValue("iN", static_cast<int>(error.code()),
                                PyUnicode_DecodeUTF8(error.what(), length, "backslashreplace")));
    if (arguments) PyErr_SetObject(static_cast<PyObject*>(error_class), arguments.ptr());
  }
}

}  // namespace
}  // namespace kiln::python

NB_MODULE(_core, module) {
  using namespace kiln::python;

  // What is known of each array library is kept until the process ends.
  nb::set_leak_warnings(false);
  // Python exits without waiting for its daemon threads.
  Py_AtExit(kiln::cuda::stop_compiling);
  nb::object error_class = nb::module_::import_("kiln._errors").attr("Error");
  nb::register_exception_translator(translate, error_class.release().ptr());
  module.attr("__version__") = KILN_PYTHON_VERSION;

  bind_devices(module);
  bind_expressions(module);
  bind_functions(module);
  bind_operations(module);
  bind_layers(module);
  bind_random(module);
  bind_loops(module);
  bind_programs(module);
  bind_gradients(module);
  bind_schedules(module);
  bind_arrays(module);
  bind_kernels(module);
  bind_compiler(module);
  bind_explanations(module);
  bind_tuning(module);
}
