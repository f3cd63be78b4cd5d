#include "cli/search.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iostream>

#include "cli/output.h"
#include "tuner/ranks/shared_lab.h"

namespace kiln::cli {
namespace {

std::atomic<bool> interrupt_seen = false;
tuner::Means search_means;

class InterruptGuard {
 public:
  InterruptGuard() {
    sigaction(SIGINT, nullptr, &previous_);
    // A shell starts background jobs with Ctrl-C ignored, and they should stay so.
    if (previous_.sa_handler == SIG_IGN) return;
    struct sigaction action = {};
    action.sa_handler = [](int /*signal*/) { interrupt_seen = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(SIGINT, &action, nullptr);
  }
  ~InterruptGuard() { sigaction(SIGINT, &previous_, nullptr); }
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;

 private:
  struct sigaction previous_ = {};
};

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
  const InterruptGuard guard;
  ProgressBar bar(settings.budget.count());
  return tuner::tune_with(search_means, program, request.device,
                          {.sizes = options.sizes,
                           .typical_sizes = options.typical_sizes,
                           .budget = settings.budget,
                           .schedule = options.schedule,
                           .threads = options.threads,
                           .cache = options.cache,
                           .strided = options.strided,
                           .target = options.target,
                           .tf32 = options.tf32,
                           .inputs = inputs,
                           .retune = settings.retune,
                           .progress =
                               [&](const TuneProgress& progress) {
                                 bar.show(progress);
                                 return !interrupted();
                               },
                           .cold_caches = settings.cold_caches,
                           .memory_limit = settings.memory_limit,
                           .fast_math = options.fast_math});
}

int share_searches(const tuner::World& world, const std::function<int()>& command) {
  return tuner::share_among(world, [&](const tuner::Means& means) {
    search_means = means;
    return command();
  });
}

bool interrupted() { return interrupt_seen; }

}  // namespace kiln::cli
