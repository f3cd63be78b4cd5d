#include "tuner/search/trial_log.h"

#include <xxhash.h>

#include <algorithm>

#include "support/log.h"

namespace kiln::tuner {

std::uint64_t code_hash(std::string_view object) {
  return object.empty() ? 0 : XXH3_64bits(object.data(), object.size());
}

TrialLog::TrialLog(const SearchSpace& space, const SearchOptions& options) : options_(options) {
  if (!options.history.empty()) stored_scale_ = options.history.front().seconds;
  for (const cache::Trial& trial : options.history) {
    if (trial.outcome != Outcome::duplicate) ++result_.trials;
    // Runs that overlapped have stored their trials in any order.
    earlier_seconds_ = std::max(earlier_seconds_, trial.elapsed_seconds);
    if (trial.outcome == Outcome::incumbent) {
      best_relative_time_ = std::min(best_relative_time_, trial.seconds / stored_scale_);
    }
    // The run that found it may have been killed before it could report.
    if (is_fault(trial.outcome)) add_fault(space.replan(trial.schedule), trial.message);
  }
  result_.resumed_trials = result_.trials;
}

void TrialLog::add_default(const Candidate& default_candidate, double default_seconds,
                           Seconds elapsed) {
  default_seconds_ = default_seconds;
  if (!options_.history.empty()) return report_progress(default_candidate, elapsed);
  stored_scale_ = default_seconds;
  add_trial(default_candidate, {Outcome::incumbent}, elapsed);
}

void TrialLog::add_trial(const Candidate& candidate, const ComparisonResult& result,
                         Seconds elapsed) {
  log_step(fmt::format("trial {} at {:.2f} s: {}, {}\n{}", result_.trials + 1, elapsed.count(),
                       to_string(result.outcome),
                       candidate.relative_time > 0
                           ? fmt::format("{:.3f} of the default's time", candidate.relative_time)
                           : result.message,
                       schedules::to_text(candidate.plan.named)));
  if (options_.record) {
    options_.record({.schedule = candidate.text,
                     .choices = candidate.choices,
                     .code = code_hash(candidate.object),
                     .outcome = result.outcome,
                     .seconds = candidate.relative_time * stored_scale_,
                     .elapsed_seconds = earlier_seconds_ + elapsed.count(),
                     .message = result.message});
  }
  if (is_fault(result.outcome)) add_fault(candidate.plan, result.message);
  if (result.outcome == Outcome::duplicate) return;
  ++result_.trials;
  if (result.outcome == Outcome::incumbent) {
    best_relative_time_ = candidate.relative_time;
    set_winner(candidate, default_seconds_);
    if (options_.improved) options_.improved(result_);
  }
  report_progress(candidate, elapsed);
}

bool TrialLog::is_interrupted() {
  if (interrupted_ || !options_.interrupted) return interrupted_;
  try {
    interrupted_ = options_.interrupted();
  } catch (...) {
    interrupted_ = true;
    result_.interruption = std::current_exception();
  }
  result_.stopped = result_.stopped || interrupted_;
  return interrupted_;
}

SearchResult TrialLog::finish(const Candidate& winner, double default_seconds) && {
  set_winner(winner, default_seconds);
  return std::move(result_);
}

void TrialLog::set_winner(const Candidate& winner, double default_seconds) {
  result_.plan = winner.plan;
  result_.choices = winner.choices;
  result_.object = winner.object;
  result_.default_seconds = default_seconds;
  result_.best_seconds = winner.relative_time * default_seconds;
}

void TrialLog::add_failure(const Plan& plan, const Failure& failure) {
  log_step(fmt::format("a candidate is dropped: {}", failure.what()));
  if (is_fault(failure.outcome())) add_fault(plan, failure.what());
}

void TrialLog::add_fault(const Plan& plan, const std::string& message) {
  const Schedule schedule = schedules::schedule_from(plan.named);
  const auto is_same = [&](const TuneFault& fault) {
    return fault.message == message && fault.schedule == schedule;
  };
  if (std::ranges::none_of(result_.faults, is_same)) result_.faults.push_back({schedule, message});
}

void TrialLog::report_progress(const Candidate& candidate, Seconds elapsed) {
  if (!options_.progress || result_.stopped) return;
  try {
    result_.stopped =
        !options_.progress({.elapsed = elapsed,
                            .trials = result_.trials,
                            .default_seconds = default_seconds_,
                            .best_seconds = best_relative_time_ * default_seconds_,
                            .candidate = schedules::schedule_from(candidate.plan.named)});
  } catch (...) {
    result_.stopped = true;
    result_.interruption = std::current_exception();
  }
}

}  // namespace kiln::tuner
