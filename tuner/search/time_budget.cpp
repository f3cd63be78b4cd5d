#include "tuner/search/time_budget.h"

#include <algorithm>

namespace kiln::tuner {
namespace {

using namespace std::chrono_literals;

constexpr double kMostFinalists = 6;
/// The part of the budget that is kept for ending the workers and storing the winner.
constexpr double kShutdownShare = 0.01;

}  // namespace

void TimeBudget::calibrate_runs(Seconds prepare_time, Seconds sample_time) {
  prepare_time_ = prepare_time;
  sample_time_ = sample_time;
  comparison_time_ = sample_time > kLongCall ? sample_time : 4 * sample_time;
  verify_time_ = prepare_time / 4;
}

void TimeBudget::record_comparison(Seconds time, Seconds verify_time) {
  // A moving average, clamped so that one hang does not count for much.
  comparison_time_ += (std::min(time - verify_time, 4 * comparison_time_) - comparison_time_) / 4;
  if (verify_time > 0s) verify_time_ = verify_time;
}

Timeouts TimeBudget::default_compile_timeouts() const {
  return {.budget = std::max<Seconds>(time_left(), 20s)};
}

Timeouts TimeBudget::default_run_timeouts() const {
  return {.budget = std::max<Seconds>(time_left(), 5s)};
}

// Both hang timeouts are far beyond what a merely bad schedule takes, even on a busy machine, and
// yet leave most of a usual budget after a hang.
Timeouts TimeBudget::compile_timeouts() const { return {4s + (25 * compile_time_), time_left()}; }

// Cutting a comparison short costs a new worker, so it may run a little over the budget.
Timeouts TimeBudget::comparison_timeouts() const {
  return {2s + (2 * prepare_time_) + (100 * sample_time_),
          std::max(time_left(), Seconds()) + std::max(2 * comparison_time_, budget_ * 0.05)};
}

std::size_t TimeBudget::finalists() const {
  const Seconds each = std::max(8 * sample_time_ * final_relative_time_, comparison_time_);
  return static_cast<std::size_t>(std::clamp(final_time(budget_) / each - 1, 1.0, kMostFinalists));
}

InterleaveOptions TimeBudget::final_options(double round_cost, bool hurried) const {
  // A search that ended early has left more time than its final comparison can use.
  const Seconds wanted = final_time(hurried ? 2s : std::clamp<Seconds>(3 * elapsed(), 0s, budget_));
  const Seconds left =
      (budget_ * (1 - kShutdownShare)) - elapsed() - verify_time_ - left_to_others_;
  const Seconds time = std::clamp(left, Seconds(), wanted);
  const Seconds round = sample_time_ * round_cost;
  // The last round starts within the duration, and ends after it.
  return {.duration = time - round, .rounds = static_cast<int>(std::clamp(time / round, 1.0, 3.0))};
}

// A tenth of the span, or more for a few rounds of long calls.
Seconds TimeBudget::final_time(Seconds span) const {
  return std::max(std::min<Seconds>(span * 0.1, 3s) * share_,
                  std::min(3 * sample_time_ * (1 + final_relative_time_), span * 0.3 * share_));
}

Seconds TimeBudget::reserved() const {
  return final_relative_time_ > 0 ? final_time(budget_) + verify_time_ : Seconds();
}

Seconds TimeBudget::time_left() const {
  return (budget_ * (1 - kShutdownShare)) - elapsed() - reserved() - left_to_others_;
}

}  // namespace kiln::tuner
