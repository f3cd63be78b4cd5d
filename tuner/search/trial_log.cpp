#include "tuner/search/trial_log.h"

#include <xxhash.h>

#include <algorithm>

#include "support/log.h"

namespace kiln::tuner {
namespace {

std::string in_part(const SearchPart& part) {
  return part.name.empty() ? "" : fmt::format(" in the part {}", part.name);
}

}  // namespace

std::uint64_t code_hash(std::string_view object) {
  return object.empty() ? 0 : XXH3_64bits(object.data(), object.size());
}

TrialLog::TrialLog(const SearchPart& part, Clock elapsed,
                   std::function<void(const Candidate&)> on_trial)
    : part_(part), elapsed_(std::move(elapsed)), on_trial_(std::move(on_trial)) {
  if (!part.history.empty()) stored_scale_ = part.history.front().seconds;
  for (const cache::Trial& trial : part.history) {
    count(trial.outcome);
    // Runs that overlapped have stored their trials in any order.
    earlier_seconds_ = std::max(earlier_seconds_, trial.elapsed_seconds);
    if (trial.outcome == Outcome::incumbent) {
      best_relative_time_ = std::min(best_relative_time_, trial.seconds / stored_scale_);
    }
    // The run that found it may have been killed before it could report.
    if (is_fault(trial.outcome)) add_fault(part.space->replan(trial.schedule), trial.message);
  }
  resumed_trials_ = trials_;
}

void TrialLog::add_default(const Candidate& default_candidate, double default_seconds) {
  default_seconds_ = default_seconds;
  if (!part_.history.empty()) return on_trial_(default_candidate);
  stored_scale_ = default_seconds;
  add_trial(default_candidate, {Outcome::incumbent});
}

void TrialLog::add_trial(const Candidate& candidate, const ComparisonResult& result) {
  const double elapsed = elapsed_().count();
  log_step(fmt::format("trial {}{} at {:.2f} s: {}, {}\n{}", trials_ + 1, in_part(part_), elapsed,
                       to_string(result.outcome),
                       candidate.relative_time > 0
                           ? fmt::format("{:.3f} of the default's time", candidate.relative_time)
                           : result.message,
                       schedules::to_text(candidate.plan.named)));
  if (part_.record) {
    part_.record({.schedule = candidate.text,
                  .choices = candidate.choices,
                  .code = code_hash(candidate.object),
                  .outcome = result.outcome,
                  .seconds = candidate.relative_time * stored_scale_,
                  .elapsed_seconds = earlier_seconds_ + elapsed,
                  .message = result.message});
  }
  if (is_fault(result.outcome)) add_fault(candidate.plan, result.message);
  if (result.outcome == Outcome::duplicate) return;
  count(result.outcome);
  if (result.outcome == Outcome::incumbent) {
    best_relative_time_ = candidate.relative_time;
    if (part_.improved) part_.improved(this->result(candidate, default_seconds_));
  }
  on_trial_(candidate);
}

void TrialLog::add_failure(const Plan& plan, const Failure& failure) {
  log_step(fmt::format("a candidate is dropped: {}", failure.what()));
  if (is_fault(failure.outcome())) add_fault(plan, failure.what());
}

TunePart TrialLog::progress() const {
  return {part_.name, part_.count, trials_, default_seconds_,
          best_relative_time_ * default_seconds_};
}

PartResult TrialLog::result(const Candidate& winner, double default_seconds) const {
  return {.plan = winner.plan,
          .choices = winner.choices,
          .object = winner.object,
          .trials = trials_,
          .resumed_trials = resumed_trials_,
          .default_seconds = default_seconds,
          .best_seconds = (winner.relative_time > 0 ? winner.relative_time : 1) * default_seconds,
          .faults = faults_};
}

void TrialLog::count(Outcome outcome) {
  if (outcome == Outcome::duplicate) return;
  ++trials_;
  fruitless_trials_ = outcome == Outcome::incumbent ? 0 : fruitless_trials_ + 1;
}

void TrialLog::add_fault(const Plan& plan, const std::string& message) {
  const TuneFault fault{schedules::schedule_from(plan.named), message + in_part(part_)};
  const auto is_same = [&](const TuneFault& other) {
    return other.message == fault.message && other.schedule == fault.schedule;
  };
  if (std::ranges::none_of(faults_, is_same)) faults_.push_back(fault);
}

}  // namespace kiln::tuner
