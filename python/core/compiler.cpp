// compile, explain and tune.
#include <kiln/explain.h>
#include <kiln/tune.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <exception>

#include "python/core/borrower.h"
#include "python/core/kernel.h"
#include "python/core/options.h"

namespace kiln::python {
namespace {

using TensorNames = Hinted<"collections.abc.Sequence[kiln._core.Tensor | str]">;
using Examples = Hinted<"collections.abc.Sequence[kiln._protocols.ArrayLike | float]">;
using Progress = Hinted<"collections.abc.Callable[[kiln._core.TuneProgress], bool | None]">;

/// Defines `name(program, device, *, ...)`, whose keywords are the fields of CompileOptions and
/// then `keywords`. `function` gets the program, the device, the options and the values of those.
template <typename Result, typename... More, typename... Keywords>
void define_with_options(nb::module_& module, const char* name,
                         Result (*function)(const Program&, Device, const CompileOptions&, More...),
                         const Keywords&... keywords) {
  const auto wrapper = [function](const Program& program, const DeviceLike& device,
                                  const SizesLike& sizes, const SizesLike& typical_sizes,
                                  const ScheduleLike& schedule, int threads, const CacheLike& cache,
                                  const TensorNames& strided, std::string target, bool tf32,
                                  More... more) {
    CompileOptions options{.sizes = to_sizes(sizes),
                           .typical_sizes = to_sizes(typical_sizes),
                           .schedule = to_schedule(schedule),
                           .threads = threads,
                           .cache = to_cache(cache),
                           .target = std::move(target),
                           .tf32 = tf32};
    if (nb::isinstance<nb::str>(strided)) nb::raise_type_error("strided is a list of names");
    for (const nb::handle tensor : strided) options.strided.push_back(to_tensor_name(tensor));
    return function(program, to_device(device), options, more...);
  };
  module.def(name, wrapper, "program"_a, "device"_a = "cpu", nb::kw_only(), "sizes"_a = nb::none(),
             "typical_sizes"_a = nb::none(), "schedule"_a = nb::none(), "threads"_a = 0,
             "cache"_a = nb::none(), "strided"_a = nb::tuple(), "target"_a = "", "tf32"_a = false,
             keywords...);
}

CallableKernel compile_kernel(const Program& program, Device device,
                              const CompileOptions& options) {
  return {without_gil([&] { return compile(program, device, options); }), program,
          program.inputs()};
}

Explanation explain_kernel(const Program& program, Device device, const CompileOptions& options) {
  return without_gil([&] { return explain(program, device, options); });
}

TuneResult tune_kernel(const Program& program, Device device, const CompileOptions& shared,
                       double budget, const Examples& inputs, bool retune,
                       const Progress& progress) {
  const nb::tuple examples = inputs.is_none() ? nb::tuple() : nb::tuple(inputs);
  // Numbers go where the arrays are, and the tuner reads all of them on the default stream.
  Borrower arrays(Device::cpu(), nb::none(), {});
  for (const nb::handle example : examples) {
    if (!is_number(example.ptr())) arrays.borrow(example, "an example input", "");
  }
  Borrower borrower(arrays.buffers().empty() ? Device::cpu() : arrays.buffers()[0].device(),
                    nb::none(), {});
  borrower.borrow_inputs(items_of(examples), program.inputs());

  // An exception ends the search as returning False does, so that its winner is kept.
  std::exception_ptr raised;
  const auto report = [&](const TuneProgress& state) {
    const nb::gil_scoped_acquire gil;
    try {
      if (PyErr_CheckSignals() != 0) nb::raise_python_error();
      if (progress.is_none()) return true;
      const nb::object answer = progress(TuneProgress(state));
      return answer.is_none() || static_cast<bool>(nb::bool_(answer));
    } catch (...) {
      raised = std::current_exception();
      return false;
    }
  };
  const TuneOptions options{.sizes = shared.sizes,
                            .budget = std::chrono::duration<double>(budget),
                            .schedule = shared.schedule,
                            .typical_sizes = shared.typical_sizes,
                            .threads = shared.threads,
                            .cache = shared.cache,
                            .strided = shared.strided,
                            .target = shared.target,
                            .inputs = {borrower.buffers().begin(), borrower.buffers().end()},
                            .retune = retune,
                            .progress = report,
                            .tf32 = shared.tf32};
  TuneResult result = without_gil([&] { return tune(program, device, options); });
  if (raised) std::rethrow_exception(raised);
  return result;
}

void bind_cache(nb::module_& module) {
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
      .def_ro("mode", &CacheOptions::mode);
}

void bind_explanation(nb::module_& module) {
  const auto unlocked = nb::call_guard<nb::gil_scoped_release>();
  nb::class_<Explanation>(module, "Explanation",
                          "What the compiler makes of a program. Print it for a summary.")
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
      .def("__str__", [](const Explanation& self) { return to_string(self); }, unlocked);
}

void bind_tuning_results(nb::module_& module) {
  nb::class_<TuneProgress>(module, "TuneProgress", "A search so far. Times are in seconds.")
      .def_prop_ro("elapsed", [](const TuneProgress& self) { return self.elapsed.count(); })
      .def_ro("trials", &TuneProgress::trials)
      .def_ro("default_seconds", &TuneProgress::default_seconds)
      .def_ro("best_seconds", &TuneProgress::best_seconds)
      .def_ro("candidate", &TuneProgress::candidate, nb::rv_policy::copy);
  nb::class_<TuneFault>(module, "TuneFault",
                        "A candidate that crashed, hung or gave a wrong answer.")
      .def_ro("schedule", &TuneFault::schedule, nb::rv_policy::copy)
      .def_ro("message", &TuneFault::message);
  nb::class_<TuneResult>(module, "TuneResult", "The winner of a search, and its figures.")
      .def_ro("schedule", &TuneResult::schedule, nb::rv_policy::copy)
      .def_ro("trials", &TuneResult::trials)
      .def_ro("default_seconds", &TuneResult::default_seconds)
      .def_ro("best_seconds", &TuneResult::best_seconds)
      .def_ro("from_cache", &TuneResult::from_cache)
      .def_ro("faults", &TuneResult::faults)
      .def("__repr__", [](const TuneResult& self) {
        return nb::str("<kiln.TuneResult from {:.3g} s to {:.3g} s in {} trials>")
            .format(self.default_seconds, self.best_seconds, self.trials);
      });
}

}  // namespace

void bind_compiler(nb::module_& module) {
  bind_cache(module);
  bind_explanation(module);
  bind_tuning_results(module);
  define_with_options(module, "compile", compile_kernel,
                      "Never tunes: it uses the winner that `tune` left in the cache, or else a "
                      "good default.");
  define_with_options(module, "explain", explain_kernel,
                      "Describes the kernel that `compile` gives for the same arguments.");
  define_with_options(module, "tune", tune_kernel, "budget"_a = 10.0, "inputs"_a = nb::none(),
                      "retune"_a = false, "progress"_a = nb::none(),
                      "Searches for `budget` seconds, and leaves the winner in the cache.\n\n"
                      "`progress` is called after each trial, and ends the search by returning "
                      "False. Ctrl-C ends it too, and is raised once the best so far is stored.");
}

}  // namespace kiln::python
