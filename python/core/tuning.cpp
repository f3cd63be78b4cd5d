// tune, and what it reports.
#include <kiln/tune.h>
#include <nanobind/stl/vector.h>

#include <exception>

#include "python/core/compiler.h"
#include "tuner/options.h"

namespace kiln::python {
namespace {

using Progress = Hinted<"collections.abc.Callable[[kiln._core.TuneProgress], bool | None]">;

/// Whether the search is to go on.
bool report(const TuneProgress& state, nb::handle progress) {
  if (progress.is_none()) return true;
  const nb::object answer = call_python(progress, {nb::cast(state, nb::rv_policy::copy)});
  return answer.is_none() || static_cast<bool>(nb::bool_(answer));
}

TuneResult tune_kernel(const Program& program, Device device, const CompileOptions& shared,
                       double budget, const ExamplesLike& inputs, bool retune,
                       const Progress& progress, bool cold_caches, std::size_t memory_limit) {
  const Examples examples(inputs, program);
  TuneOptions options =
      tuner::with_compile_options(TuneOptions{.budget = std::chrono::duration<double>(budget),
                                              .inputs = examples.buffers(),
                                              .retune = retune,
                                              .cold_caches = cold_caches,
                                              .memory_limit = memory_limit},
                                  shared);
  std::exception_ptr raised;
  Unlocked unlocked;
  // An exception interrupts the search, and is raised once the best so far is stored.
  const auto with_gil = [&](const auto& work) {
    unlocked.lock();
    try {
      if (!raised && PyErr_CheckSignals() != 0) nb::raise_python_error();
      if (!raised) work();
    } catch (const std::exception&) {
      raised = std::current_exception();
    }
    unlocked.unlock();
  };
  options.progress = [&](const TuneProgress& state) {
    bool goes_on = false;
    with_gil([&] { goes_on = report(state, progress); });
    return goes_on;
  };
  options.interrupted = [&] {
    with_gil([] {});
    return raised != nullptr;
  };
  TuneResult result = tune(program, device, options);
  if (raised) std::rethrow_exception(raised);
  return result;
}

void bind_reports(nb::module_& module) {
  nb::class_<TunePart>(module, "TunePart",
                       "A part of a large program, which stands for all its equal steps.")
      .def_ro("name", &TunePart::name, "The names of the results of its first step.")
      .def_ro("count", &TunePart::count,
              "The number of its steps in a call, or 0 if it runs when the constants are bound.")
      .def_ro("trials", &TunePart::trials, "Its trials, with those of earlier runs.")
      .def_ro("default_seconds", &TunePart::default_seconds,
              "The time of one step with the default schedule, or 0 until that is known.")
      .def_ro("best_seconds", &TunePart::best_seconds,
              "The time of one step with the best schedule.")
      .def("__repr__", [](const TunePart& self) { return "<kiln.TunePart " + self.name + ">"; });
  nb::class_<TuneProgress>(
      module, "TuneProgress",
      "The state of a search, which `tune` passes to `progress` after each trial.")
      .def_prop_ro(
          "elapsed", [](const TuneProgress& self) { return self.elapsed.count(); },
          "The seconds since the search began.")
      .def_ro("trials", &TuneProgress::trials,
              "The candidates tried so far, in earlier runs of this search too.")
      .def_ro("default_seconds", &TuneProgress::default_seconds,
              "The time of a call with the default schedule, or 0 until that is known.")
      .def_ro("best_seconds", &TuneProgress::best_seconds,
              "The time of a call with the best schedule so far.")
      .def_ro("candidate", &TuneProgress::candidate, nb::rv_policy::copy,
              "The schedule that this trial tried.")
      .def_ro("parts", &TuneProgress::parts, nb::rv_policy::copy,
              "The parts of a large program. Empty for a small one.")
      .def_ro("part", &TuneProgress::part,
              "The place in `parts` of the one that this trial changed, or -1 if there are none.");
  nb::class_<TuneFault>(module, "TuneFault",
                        "A candidate that crashed, hung or gave a wrong answer.")
      .def_ro("schedule", &TuneFault::schedule, nb::rv_policy::copy, "The candidate's schedule.")
      .def_ro("message", &TuneFault::message, "What went wrong.");
  nb::class_<TuneResult>(module, "TuneResult",
                         "The best schedule that a search found, and its figures.")
      .def_ro("schedule", &TuneResult::schedule, nb::rv_policy::copy,
              "The best schedule. It is the default unless another was measurably faster.")
      .def_ro("trials", &TuneResult::trials,
              "The candidates that were tried, in all runs of this search.")
      .def_ro("default_seconds", &TuneResult::default_seconds,
              "The time of a call with the default schedule.")
      .def_ro("best_seconds", &TuneResult::best_seconds, "The time of a call with `schedule`.")
      .def_ro("from_cache", &TuneResult::from_cache,
              "Whether the cache had the result, so that nothing was searched.")
      .def_ro("faults", &TuneResult::faults, "The candidates that failed. Each is a bug in Kiln.")
      .def_ro("resumed_trials", &TuneResult::resumed_trials,
              "Those of `trials` that earlier runs had stored.")
      .def_ro("parts", &TuneResult::parts, nb::rv_policy::copy,
              "The parts of a large program. Empty if the winner is that of one kernel.")
      .def("__repr__", [](const TuneResult& self) {
        return nb::str("<kiln.TuneResult from {:.3g} s to {:.3g} s in {} trials>")
            .format(self.default_seconds, self.best_seconds, self.trials);
      });
}

}  // namespace

void bind_tuning(nb::module_& module) {
  bind_reports(module);
  define_with_options(
      module, "tune", tune_kernel, "budget"_a = 10.0, "inputs"_a = nb::none(), "retune"_a = false,
      "progress"_a = nb::none(), "cold_caches"_a = false, "memory_limit"_a = 0,
      "Searches for the fastest schedule, and stores it in the cache.\n\n"
      "`compile` finds it there when it is given the same values for the arguments that the two "
      "share. Ctrl-C ends the search, and is raised once the best so far is stored.\n\n"
      "Args:\n"
      "    budget: How long to search, in seconds.\n"
      "    inputs: All the inputs, as an example to time and check with. By default, random data.\n"
      "    retune: Whether to time again what earlier runs have timed.\n"
      "    progress: Called after each trial. It ends the search by returning False.\n"
      "    cold_caches: Whether to empty the device's caches before each timed call.\n"
      "    memory_limit: The bytes that a worker process may use. 0 is three quarters of the "
      "machine's.");
}

}  // namespace kiln::python
