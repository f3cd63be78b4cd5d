// compile, and its cache.
#include "python/core/compiler.h"

#include <nanobind/stl/pair.h>

#include <algorithm>

#include "jit/cache_modes.h"
#include "python/core/kernel.h"

namespace kiln::python {
namespace {

CallableKernel compile_kernel(const Program& program, Device device,
                              const CompileOptions& options) {
  return {without_gil([&] { return compile(program, device, options); }), program,
          program.inputs()};
}

CacheOptions cache_options(std::string path, std::string_view mode) {
  const std::optional<CacheMode> parsed = jit::parse_cache_mode(mode);
  if (!parsed) {
    refuse_argument("a cache's mode is read_write, frozen, strict or off, not '" +
                    std::string(mode) + "'");
  }
  return {.path = std::move(path), .mode = *parsed};
}

std::string mode_of(const CacheOptions& cache) { return std::string(jit::name_of(cache.mode)); }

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
          "Without a `path`, the file is `$KILN_CACHE`, or else `kiln/cache.db` in the user's "
          "cache folder.")
      .def_prop_ro("path", path_of, "The cache's file, or '' for the default.")
      .def_prop_ro("mode", mode_of,
                   "How it is used: 'read_write', 'frozen' (only read), 'strict' (frozen, and a "
                   "miss is an error) or 'off'.")
      .def("__getstate__",
           [](const CacheOptions& self) { return CacheState(path_of(self), mode_of(self)); })
      .def("__setstate__", [](CacheOptions* self, const CacheState& state) {
        new (self) CacheOptions(cache_options(to_path(state.first), state.second));
      });
}

}  // namespace

Examples::Examples(nb::handle inputs, const Program& program)
    : inputs_(inputs.is_none() ? nb::tuple() : nb::tuple(inputs)),
      views_(Device::cpu(), nb::none(), {}) {
  views_.add_inputs(items_of(inputs_), program.inputs());
  buffers_.assign(views_.buffers().begin(), views_.buffers().end());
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
  define_with_options(
      module, "compile", compile_kernel,
      "Compiles a program into a kernel, or loads that from the cache.\n\n"
      "It never tunes: it uses the schedule that `tune` stored, or else a default one.\n\n"
      "Args:\n"
      "    program: What to compute.\n"
      "    device: 'cpu', 'cuda', 'cuda:N' or a `Device`.\n"
      "    sizes: The sizes that are constants of the kernel. The others are read at each call.\n"
      "    typical_sizes: What to schedule for, of the sizes that are read at each call.\n"
      "    schedule: A `Schedule` or its text, which may be partial.\n"
      "    threads: 0 is as many as the process may use.\n"
      "    cache: A path or `CacheOptions`.\n"
      "    strided: The arguments that are used without a copy when their rows are not adjacent.\n"
      "    target: 'sse2', 'avx2', 'avx512', 'neon', or a GPU's, such as 'sm_80'. By default, the "
      "device's best.\n"
      "    tf32: Lets a GPU round the operands of f32 products to TF32.\n"
      "    fast_math: Allows fused multiply-adds anywhere, and division by reciprocals.\n"
      "    max_variants: How many versions of its code, each for one class of run-time sizes, "
      "calls may compile. With 0, none does.");
}

}  // namespace kiln::python
