#include "tuner/search/journal.h"

#include <xxhash.h>

#include <algorithm>

#include "support/log.h"

namespace kiln::tuner {

std::uint64_t code_of(std::string_view object) {
  return object.empty() ? 0 : XXH3_64bits(object.data(), object.size());
}

Journal::Journal(const Space& space, const SearchOptions& options) : options_(options) {
  if (!options.history.empty()) stored_scale_ = options.history.front().seconds;
  for (const cache::Trial& trial : options.history) {
    if (trial.outcome != Outcome::duplicate) ++result_.trials;
    // Runs that overlapped have stored their trials in any order.
    earlier_seconds_ = std::max(earlier_seconds_, trial.elapsed_seconds);
    if (trial.outcome == Outcome::leader) {
      best_pace_ = std::min(best_pace_, trial.seconds / stored_scale_);
    }
    // The run that found it may have been killed before it could report.
    if (is_fault(trial.outcome)) add_fault(space.replan(trial.schedule), trial.message);
  }
  result_.resumed_trials = result_.trials;
}

void Journal::open(const Candidate& standard, double default_seconds, Seconds elapsed) {
  default_seconds_ = default_seconds;
  if (!options_.history.empty()) return show(standard, elapsed);
  stored_scale_ = default_seconds;
  add_trial(standard, {Outcome::leader}, elapsed);
}

void Journal::add_trial(const Candidate& candidate, const Verdict& verdict, Seconds elapsed) {
  log_step(fmt::format("trial {} at {:.2f} s: {}, {}\n{}", result_.trials + 1, elapsed.count(),
                       to_string(verdict.outcome),
                       candidate.pace > 0
                           ? fmt::format("{:.3f} of the default's time", candidate.pace)
                           : verdict.message,
                       schedules::to_text(candidate.plan.named)));
  if (options_.record) {
    options_.record({.schedule = candidate.text,
                     .choices = candidate.choices,
                     .code = code_of(candidate.object),
                     .outcome = verdict.outcome,
                     .seconds = candidate.pace * stored_scale_,
                     .elapsed_seconds = earlier_seconds_ + elapsed.count(),
                     .message = verdict.message});
  }
  if (is_fault(verdict.outcome)) add_fault(candidate.plan, verdict.message);
  if (verdict.outcome == Outcome::duplicate) return;
  ++result_.trials;
  if (verdict.outcome == Outcome::leader) {
    best_pace_ = candidate.pace;
    set_winner(candidate, default_seconds_);
    if (options_.improved) options_.improved(result_);
  }
  show(candidate, elapsed);
}

bool Journal::is_interrupted() {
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

SearchResult Journal::close(const Candidate& winner, double default_seconds) && {
  set_winner(winner, default_seconds);
  return std::move(result_);
}

void Journal::set_winner(const Candidate& winner, double default_seconds) {
  result_.plan = winner.plan;
  result_.choices = winner.choices;
  result_.object = winner.object;
  result_.default_seconds = default_seconds;
  result_.best_seconds = winner.pace * default_seconds;
}

void Journal::add_failure(const Plan& plan, const Failure& failure) {
  log_step(fmt::format("a candidate is dropped: {}", failure.what()));
  if (is_fault(failure.outcome())) add_fault(plan, failure.what());
}

void Journal::add_fault(const Plan& plan, const std::string& message) {
  const Schedule schedule = schedules::schedule_from(plan.named);
  const auto said = [&](const TuneFault& fault) {
    return fault.message == message && fault.schedule == schedule;
  };
  if (std::ranges::none_of(result_.faults, said)) result_.faults.push_back({schedule, message});
}

void Journal::show(const Candidate& candidate, Seconds elapsed) {
  if (!options_.progress || result_.stopped) return;
  try {
    result_.stopped =
        !options_.progress({.elapsed = elapsed,
                            .trials = result_.trials,
                            .default_seconds = default_seconds_,
                            .best_seconds = best_pace_ * default_seconds_,
                            .candidate = schedules::schedule_from(candidate.plan.named)});
  } catch (...) {
    result_.stopped = true;
    result_.interruption = std::current_exception();
  }
}

}  // namespace kiln::tuner
