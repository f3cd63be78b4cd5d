// compile, and its cache.
#include "python/core/compiler.h"

#include <nanobind/stl/pair.h>

#include <algorithm>
#include <array>

#include "python/core/kernel.h"

namespace kiln::python {
namespace {

CallableKernel compile_kernel(const Program& program, Device device,
                              const CompileOptions& options) {
  return {without_gil([&] { return compile(program, device, options); }), program,
          program.inputs()};
}

CacheOptions cache_options(std::string path, std::string_view mode) {
  const auto* found = std::ranges::find(kCacheModes, mode == "read-write" ? "read_write" : mode);
  if (found == kCacheModes.end()) {
    refuse_argument("a cache's mode is read_write, frozen, strict or off, not '" +
                    std::string(mode) + "'");
  }
  return {.path = std::move(path), .mode = static_cast<CacheMode>(found - kCacheModes.begin())};
}

std::string mode_of(const CacheOptions& cache) {
  return std::string(kCacheModes.at(static_cast<std::size_t>(cache.mode)));
}

// A path need not be UTF-8.
nb::str path_of(const CacheOptions& cache) {
  PyObject* text = PyUnicode_DecodeFSDefault(cache.path.c_str());
  if (text == nullptr) nb::raise_python_error();
  return nb::steal<nb::str>(text);
}

void bind_cache(nb::module_& module) {
  using CacheState = std::pair<nb::str, std::string>;
  nb::class_<CacheOptions>(module, "CacheOptions", "Which cache to use, and how.")
      .def(
          "__init__",
          [](CacheOptions* self, const PathLike& path, const std::string& mode) {
            new (self) CacheOptions(cache_options(to_path(path), mode));
          },
          nb::kw_only(), "path"_a = "", "mode"_a = "read_write",
          "`mode` is read_write, frozen, strict or off.")
      .def_prop_ro("path", path_of)
      .def_prop_ro("mode", mode_of)
      .def("__getstate__",
           [](const CacheOptions& self) { return CacheState(path_of(self), mode_of(self)); })
      .def("__setstate__", [](CacheOptions* self, const CacheState& state) {
        new (self) CacheOptions(cache_options(to_path(state.first), state.second));
      });
}

}  // namespace

Examples::Examples(nb::handle inputs, const Program& program)
    : inputs_(inputs.is_none() ? nb::tuple() : nb::tuple(inputs)),
      borrower_(Device::cpu(), nb::none(), {}) {
  borrower_.borrow_inputs(items_of(inputs_), program.inputs());
  buffers_.assign(borrower_.buffers().begin(), borrower_.buffers().end());
  // Examples are all on one device, so scalars go where the arrays are.
  const auto on_host = [](const Buffer& buffer) { return buffer.device() == Device::cpu(); };
  const auto first = std::ranges::find_if_not(buffers_, on_host);
  if (first == buffers_.end()) return;
  const Device device = first->device();
  for (Buffer& buffer : buffers_) {
    if (!on_host(buffer) || buffer.rank() > 0) continue;
    buffer =
        scalars_.emplace_back(without_gil([&] { return DeviceArray::copy_of(buffer, device); }));
  }
}

void bind_compiler(nb::module_& module) {
  bind_cache(module);
  define_with_options(module, "compile", compile_kernel,
                      "Never tunes: it uses the winner that `tune` left in the cache, or else a "
                      "good default.");
}

}  // namespace kiln::python
