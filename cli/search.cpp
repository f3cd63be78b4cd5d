#include "cli/search.h"

#include <algorithm>
#include <optional>

#include "cli/progress_bar.h"
#include "cli/signals.h"
#include "jit/parts.h"
#include "jit/records.h"
#include "tuner/distributed/job.h"
#include "tuner/measure/whole.h"
#include "tuner/options.h"
#include "tuner/tune.h"

namespace kiln::cli {
namespace {

tuner::Overrides search_overrides;

bool is_stored(const jit::Request& request) {
  const auto is_tuned = [](jit::Request kernel) {
    return jit::select_plan(kernel).origin == ScheduleOrigin::tuned;
  };
  const std::optional<jit::PartedRequest> parted = jit::cut_unless_tuned_whole(request);
  return parted ? std::ranges::all_of(tuner::without_idle_steps(*parted).parts, is_tuned,
                                      &jit::Part::request)
                : is_tuned(request);
}

}  // namespace

TuneResult search(const Request& request, const SearchSettings& settings, const Program& program,
                  const CompileOptions& options, const std::vector<Buffer>& inputs) {
  const SignalGuard guard;
  ProgressBar bar(settings.budget.count());
  const TuneOptions own{.budget = settings.budget,
                        .inputs = inputs,
                        .retune = settings.retune,
                        .progress =
                            [&](const TuneProgress& progress) {
                              bar.show(progress);
                              return true;
                            },
                        .cold_caches = settings.cold_caches,
                        .memory_limit = settings.memory_limit,
                        .interrupted = interrupted};
  return tuner::tune_with(search_overrides, program, request.device,
                          tuner::with_compile_options(own, options));
}

bool tune_first(const Request& request, std::chrono::duration<double> budget,
                const Program& program, CompileOptions& options,
                const std::vector<Buffer>& inputs) {
  const TuneResult result = search(request, {.budget = budget}, program, options, inputs);
  if (result.trials == 0 && !result.from_cache) return false;
  // The cache's winner is preferred, because its code is there too.
  if (!is_stored(jit::make_request(program, request.device, options)))
    options.schedule = result.schedule;
  return true;
}

int share_searches(const tuner::Communicator& communicator, const std::function<int()>& command) {
  // The other ranks must outlive a signal to the whole job, or rank 0 would be killed with them.
  std::optional<SignalGuard> guard;
  if (communicator.rank != 0) guard.emplace();
  const auto run_rank_zero = [&](const tuner::MeasurerFactory& measurer) {
    search_overrides.measurer = measurer;
    return command();
  };
  return tuner::run_distributed(communicator, run_rank_zero, interrupted);
}

}  // namespace kiln::cli
