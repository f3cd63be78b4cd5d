#include "tuner/tune.h"

#include <kiln/device_array.h>
#include <kiln/program.h>

#include <algorithm>
#include <cmath>

#include "dsl/ir_of.h"
#include "jit/compile.h"
#include "jit/self_test/guard.h"
#include "runtime/arguments.h"
#include "runtime/cpu/processors.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/stack.h"
#include "tuner/database.h"
#include "tuner/measure/workload.h"
#include "tuner/options.h"
#include "tuner/search/local_search.h"
#include "tuner/worker/local_measurer.h"

namespace kiln {
namespace tuner {
namespace {

/// How long to wait for another process's lock on the cache. The wait comes out of the budget, and
/// what cannot be written now is written later.
constexpr Seconds kPatience = std::chrono::seconds(1);

jit::Request tuning_request(const Program& program, Device device, const TuneOptions& options) {
  if (!std::isfinite(options.budget.count()) || options.budget <= Seconds()) {
    fail(ErrorCode::argument, "the tuning budget is {} s, but must be positive and finite",
         options.budget.count());
  }
  const auto ir = ir::ir_of(program);
  runtime::SizeSolver solver(*ir);
  solver.give(options.sizes, "as a constant");
  solver.give(options.typical_sizes, "as a typical size");
  if (!options.inputs.empty()) {
    const bool on_device = std::ranges::count(options.inputs, device, &Buffer::device) > 0;
    runtime::observe(solver, *ir, runtime::input_arguments(*ir), options.inputs, "example input",
                     on_device ? device : Device::cpu());
  }
  CompileOptions shared = compile_options_of(options);
  shared.typical_sizes = runtime::named_sizes(*ir, solver.finish());
  jit::Request request = jit::make_request(program, device, shared);
  request.target.require_runnable();
  return jit::is_refused(request) ? jit::without_warpgroups(std::move(request)) : request;
}

Task task_of(const Program& program, const planner::Problem& problem, const TuneOptions& options) {
  Task task{.program = to_string(program),
            .fingerprint = ir::fingerprint(*problem.program),
            .fixed = problem.fixed,
            .typical = problem.typical,
            .strided = problem.strided,
            .classes = problem.classes,
            .stride_multiple = problem.stride_multiple,
            .threads = problem.machine.threads,
            .target = options.target,
            .tf32 = problem.machine.gpu && problem.machine.gpu->tf32,
            .fast_math = problem.fast_math,
            .cold_caches = options.cold_caches,
            .memory_limit = options.memory_limit,
            // It takes a few hundredths of the budget.
            .work = static_cast<std::int64_t>(std::clamp(options.budget.count(), 0.5, 30.0) * 1e6),
            .mma_sync_only = problem.machine.gpu && !problem.machine.gpu->warpgroups};
  for (const Buffer& example : options.inputs) {
    Array dense(example.type(), example.shape());
    copy(example, dense);
    task.examples.emplace_back(static_cast<const char*>(dense.data()), bytes_of(dense).size());
  }
  return task;
}

SearchSpace space_of(const jit::Request& request, const StageHashes& stage_hashes) {
  return {.plan =
              [&](const Choices& choices) {
                return planner::plan(request.problem, request.partial, choices);
              },
          .replan =
              [&](const std::string& text) {
                return planner::plan(request.problem, schedules::parse_directives(text, "<cache>"));
              },
          .equivalence_class =
              [&](const std::string& knob) { return stage_hashes.equivalence_class(knob); }};
}

SearchResult search_with(const Overrides& overrides, const SearchSpace& space, Task task,
                         Device device, const SearchOptions& options) {
  const std::unique_ptr<SearchStrategy> strategy =
      overrides.strategy ? overrides.strategy(space) : std::make_unique<LocalSearch>(space);
  const std::unique_ptr<Measurer> measurer =
      overrides.measurer
          ? overrides.measurer(std::move(task), device)
          : std::make_unique<LocalMeasurer>(std::move(task), device, runtime::available_threads());
  return search(space, *strategy, *measurer, options);
}

// The search has left the code of a variant, and compile() needs the general code beside it.
void store_general_code(const jit::Request& general, const jit::Request& tuned) {
  if (!general.store || jit::code_conditions(general) == jit::code_conditions(tuned)) return;
  try {
    for (const jit::Candidate& candidate : jit::candidates_for(general, jit::winners_of(general))) {
      if (with_large_stack([&] { return jit::load_or_compile(candidate); })) return;
    }
  } catch (const Error& error) {
    // The winner is still worth returning, and compile() will say this again.
    log_step(fmt::format("the general code was not stored: {}", error.what()));
  }
}

void report(const std::string& label, const SearchResult& found) {
  if (!found.faults.empty()) {
    warn(fmt::format(
        "{} of the candidates for {} failed, and none of those won. This is Kiln's fault; please "
        "report it. Of the first, {}:\n{}",
        found.faults.size(), label, found.faults[0].message, to_string(found.faults[0].schedule)));
  }
  if (found.default_seconds == 0) {
    if (found.stopped) return;
    return warn(fmt::format(
        "{} was not tuned, as its default schedule could not be timed within the budget. Give it "
        "a longer one, or tune it at smaller sizes",
        label));
  }
  log_step(fmt::format("tuned {} in {} trials, from {:.3g} s to {:.3g} s", label, found.trials,
                       found.default_seconds, found.best_seconds));
}

}  // namespace

TuneResult tune_with(const Overrides& overrides, const Program& program, Device device,
                     const TuneOptions& options) {
  Seconds start = steady_now();
  jit::Request general = tuning_request(program, device, options);
  if (general.store) general.store->set_patience(kPatience);
  jit::Request request = jit::for_typical_call(general, {});
  Database database(request, options);
  if (std::optional<TuneResult> earlier = database.cached_result()) return std::move(*earlier);

  // Only a search pays for the self-test, and not out of its budget. The database has made plans
  // with warpgroups, so a refusal starts afresh.
  const Seconds before_test = steady_now();
  if (jit::is_search_refused(request)) return tune_with(overrides, program, device, options);
  start += steady_now() - before_test;

  const StageHashes stage_hashes(
      request.problem,
      fmt::format("{} threads of {}", request.problem.machine.threads, request.target.chip));
  Task task = task_of(program, request.problem, options);
  SearchOptions search_options{.start = start,
                               .budget = options.budget,
                               .progress = options.progress,
                               .interrupted = options.interrupted};
  database.attach(search_options, task, stage_hashes);
  const SearchResult found = search_with(overrides, space_of(request, stage_hashes),
                                         std::move(task), device, search_options);
  TuneResult result =
      database.commit(found, found.stopped ? steady_now() - start : options.budget, stage_hashes);
  if (found.default_seconds > 0) store_general_code(general, request);
  report(jit::label_of(request.problem), found);
  if (found.interruption) std::rethrow_exception(found.interruption);
  return result;
}

}  // namespace tuner

TuneResult tune(const Program& program, Device device, const TuneOptions& options) {
  return tuner::tune_with({}, program, device, options);
}

}  // namespace kiln
