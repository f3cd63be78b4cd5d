// tune(): a search, between the cache's earlier winner and its next.
#include <kiln/tune.h>

#include <algorithm>
#include <cmath>

#include "jit/arguments.h"
#include "jit/records.h"
#include "jit/request.h"
#include "support/fail.h"
#include "support/log.h"
#include "tuner/search.h"
#include "tuner/worker_lab.h"

namespace kiln {
namespace tuner {
namespace {

Seconds searched(const jit::Selection& selection) {
  return Seconds(selection.origin == ScheduleOrigin::tuned ? selection.record->search_seconds : 0);
}

jit::Request tuning_request(const Program& program, Device device, const TuneOptions& options) {
  if (!std::isfinite(options.budget.count()) || options.budget <= Seconds()) {
    fail(ErrorCode::argument, "the tuning budget is {} s, but must be positive and finite",
         options.budget.count());
  }
  const auto ir = ir::ir_of(program);
  jit::SizeSolver solver(*ir);
  solver.give(options.sizes, "as a constant");
  solver.give(options.typical_sizes, "as a typical size");
  if (!options.inputs.empty()) {
    const bool on_device = options.inputs.front().device() == device;
    jit::observe(solver, *ir, jit::input_arguments(*ir), options.inputs, "example input",
                 on_device ? device : Device::cpu());
  }
  jit::Request request = jit::make_request(program, device,
                                           {.sizes = options.sizes,
                                            .typical_sizes = jit::named_sizes(*ir, solver.finish()),
                                            .schedule = options.schedule,
                                            .threads = options.threads,
                                            .cache = options.cache,
                                            .strided = options.strided,
                                            .target = options.target,
                                            .tf32 = options.tf32});
  jit::require_runnable(request.target);
  return request;
}

/// A few hundredths of the budget.
std::int64_t interpreter_work(Seconds budget) {
  return static_cast<std::int64_t>(std::clamp(budget.count(), 0.5, 30.0) * 1e6);
}

cache::Tuning record_of(const jit::Request& request, const SearchResult& found, Seconds searched) {
  return {.key = jit::tuning_key(request),
          .schedule = schedules::to_text(found.plan.numbered),
          .choices = found.choices,
          .best_seconds = found.best_seconds,
          .default_seconds = found.default_seconds,
          .trials = found.trials,
          .search_seconds = searched.count(),
          .label = jit::label_of(request.problem)};
}

/// A winner within a partial schedule also serves those who give none, unless it is slower than
/// what they would get without it.
void share_winner(const jit::Request& open, const jit::Selection& rival,
                  const SearchResult& found) {
  const bool same =
      schedules::to_text(found.plan.numbered) == schedules::to_text(rival.plan.numbered);
  if (!same && found.best_seconds > found.rival_seconds.value_or(0)) return;
  const bool tuned = rival.origin == ScheduleOrigin::tuned;
  cache::Tuning record = record_of(open, found, searched(rival));
  record.default_seconds =
      tuned ? rival.record->default_seconds : found.rival_seconds.value_or(found.best_seconds);
  open.store->put_tuning(record);
}

}  // namespace
}  // namespace tuner

TuneResult tune(const Program& program, Device device, const TuneOptions& options) {
  const tuner::Seconds start = tuner::steady_now();
  jit::Request request = tuner::tuning_request(program, device, options);
  const jit::Selection earlier = jit::select_plan(request);
  if (tuner::searched(earlier) >= options.budget && !options.retune) {
    return {.schedule = schedules::schedule_from(earlier.plan.named),
            .trials = static_cast<int>(earlier.record->trials),
            .default_seconds = earlier.record->default_seconds,
            .best_seconds = earlier.record->best_seconds,
            .from_cache = true};
  }

  tuner::SearchOptions terms{
      .start = start, .deadline = start + options.budget, .progress = options.progress};
  if (earlier.record) {
    terms.seed_choices = earlier.record->choices;
    terms.seed = earlier.plan;
  }
  jit::Request open = request;
  open.partial = {};
  std::optional<jit::Selection> rival;
  if (request.store && !options.schedule.empty()) {
    rival = jit::select_plan(open);
    terms.rival = rival->plan;
  }

  tuner::WorkerLab lab(program, request.problem,
                       {.device = device,
                        .target = options.target,
                        .examples = options.inputs,
                        .work = tuner::interpreter_work(options.budget)});
  const auto space = [&](const schedules::Choices& choices) {
    return schedules::plan(request.problem, request.partial, choices);
  };
  const tuner::SearchResult found = tuner::search(space, lab, terms);

  if (request.store) {
    request.store->put_binary(jit::binary_key(request, found.plan), found.object);
    const tuner::Seconds spent = found.stopped ? tuner::steady_now() - start : options.budget;
    const auto searched = std::max(tuner::searched(earlier), spent);
    request.store->put_tuning(tuner::record_of(request, found, searched));
    if (rival) tuner::share_winner(open, *rival, found);
  }
  const std::string label = jit::label_of(request.problem);
  if (!found.faults.empty()) {
    warn(fmt::format(
        "{} of the candidates for {} failed, and none of those won. This is Kiln's fault; please "
        "report it. Of the first, {}:\n{}",
        found.faults.size(), label, found.faults[0].message, to_string(found.faults[0].schedule)));
  }
  log_step(fmt::format("tuned {} in {} trials, from {:.3g} s to {:.3g} s", label, found.trials,
                       found.default_seconds, found.best_seconds));
  return {.schedule = schedules::schedule_from(found.plan.named),
          .trials = found.trials,
          .default_seconds = found.default_seconds,
          .best_seconds = found.best_seconds,
          .faults = found.faults};
}

}  // namespace kiln
