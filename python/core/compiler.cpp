// compile, and its cache.
#include "python/core/compiler.h"

#include <nanobind/stl/pair.h>

#include "python/core/kernel.h"

namespace kiln::python {
namespace {

/// Numbers go where the arrays are.
Device device_of(const nb::tuple& inputs) {
  Borrower borrower(Device::cpu(), nb::none(), {});
  for (const nb::handle input : inputs) {
    if (is_number(input.ptr())) continue;
    borrower.borrow(input, "an example input", "");
    return borrower.buffers()[0].device();
  }
  return Device::cpu();
}

CallableKernel compile_kernel(const Program& program, Device device,
                              const CompileOptions& options) {
  return {without_gil([&] { return compile(program, device, options); }), program,
          program.inputs()};
}

void bind_cache(nb::module_& module) {
  using CacheState = std::pair<std::string, CacheMode>;
  nb::enum_<CacheMode>(module, "CacheMode")
      .value("read_write", CacheMode::read_write)
      .value("off", CacheMode::off);
  nb::class_<CacheOptions>(module, "CacheOptions", "Which cache to use, and how.")
      .def(
          "__init__",
          [](CacheOptions* self, const PathLike& path, CacheMode mode) {
            new (self) CacheOptions{.path = to_path(path), .mode = mode};
          },
          nb::kw_only(), "path"_a = "", "mode"_a = CacheMode::read_write)
      .def_ro("path", &CacheOptions::path)
      .def_ro("mode", &CacheOptions::mode)
      .def("__getstate__",
           [](const CacheOptions& self) { return CacheState(self.path, self.mode); })
      .def("__setstate__", [](CacheOptions* self, const CacheState& state) {
        new (self) CacheOptions{.path = state.first, .mode = state.second};
      });
}

}  // namespace

Examples::Examples(nb::handle inputs, const Program& program)
    : inputs_(inputs.is_none() ? nb::tuple() : nb::tuple(inputs)),
      borrower_(device_of(inputs_), nb::none(), {}) {
  borrower_.borrow_inputs(items_of(inputs_), program.inputs());
}

void bind_compiler(nb::module_& module) {
  bind_cache(module);
  define_with_options(module, "compile", compile_kernel,
                      "Never tunes: it uses the winner that `tune` left in the cache, or else a "
                      "good default.");
}

}  // namespace kiln::python
