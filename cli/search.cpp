#include "cli/search.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <optional>

#include "cli/output.h"
#include "cli/signals.h"
#include "jit/records.h"
#include "tuner/distributed/job.h"
#include "tuner/options.h"
#include "tuner/tune.h"

namespace kiln::cli {
namespace {

tuner::Overrides search_overrides;

class ProgressBar {
 public:
  explicit ProgressBar(double budget) : budget_(budget) {}
  ~ProgressBar() { draw(""); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(const TuneProgress& progress) {
    constexpr int kWidth = 20;
    const double elapsed = progress.elapsed.count();
    const std::string filled(static_cast<int>(kWidth * std::min(elapsed / budget_, 1.0)), '#');
    std::string line = fmt::format("[{:.<{}}] {:.1f} s, {}", filled, kWidth, elapsed,
                                   counted(progress.trials, "trial"));
    if (progress.best_seconds > 0) {
      line += fmt::format(", best {} (default {})", time_text(progress.best_seconds),
                          time_text(progress.default_seconds));
    }
    draw(line);
  }

 private:
  void draw(std::string line) {
    winsize window = {};
    if (line == shown_ || ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0) return;
    // A line that wraps cannot be drawn over.
    if (window.ws_col > 0) line.resize(std::min<std::size_t>(line.size(), window.ws_col - 1));
    // Spaces cover what is left of the last line.
    std::cerr << fmt::format("\r{:<{}}\r", line, std::max<std::size_t>(shown_.size(), 1));
    shown_ = std::move(line);
  }

  double budget_;
  std::string shown_;
};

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
  jit::Request asked = jit::make_request(program, request.device, options);
  if (jit::select_plan(asked).origin != ScheduleOrigin::tuned) options.schedule = result.schedule;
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
