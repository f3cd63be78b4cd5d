#include "tuner/search/part_search.h"

#include <algorithm>

#include "support/log.h"

namespace kiln::tuner {
namespace {

/// A candidate within this ratio of the incumbent's time may reach the final comparison.
constexpr double kShortlistRatio = 1.04;
/// The space counts as exhausted when this many proposals in a row are nothing new.
constexpr int kMostRepeats = 400;
constexpr Seconds kFirstTiming = std::chrono::milliseconds(30);

}  // namespace

PartSearch::PartSearch(int number, const SearchPart& part, SharedSearch& shared, TimeBudget budget)
    : number_(number),
      part_(part),
      space_(*part.space),
      strategy_(*part.strategy),
      shared_(shared),
      measurer_(shared.measurer),
      budget_(budget),
      log_(
          part, [this] { return elapsed(); },
          [this](const Candidate& tried) { shared_.on_trial(number_, tried); }),
      hints_(part.hints.begin(), part.hints.end()) {}

void PartSearch::submit_default() {
  shortlist_.default_candidate = {.plan = space_.plan({}), .relative_time = 1, .verified = true};
  compile_start_ = measurer_.now();
  finalists_[submit(shortlist_.default_candidate)] = &PartSearch::set_default;
}

void PartSearch::set_default(Candidate candidate) {
  // It may have queued behind those of other parts, which errs on the side of patience.
  budget_.calibrate_compiles(measurer_.now() - compile_start_);
  tried_[candidate.text] = Outcome::incumbent;
  relative_times_[code_hash(candidate.object)] = 1;
  strategy_.observe({}, candidate.plan.knobs, 1);
  shortlist_.incumbent = candidate;
  shortlist_.default_candidate = std::move(candidate);
}

void PartSearch::time_default() {
  const Seconds start = measurer_.now();
  Seconds sample_time = measurer_.prepare(number_, shortlist_.default_candidate.object,
                                          budget_.default_run_timeouts());
  const Seconds prepared = measurer_.now();
  double seconds = sample_time.count();
  if (sample_time < 3 * kLongCall) {
    seconds =
        measurer_
            .time_interleaved(number_, {shortlist_.default_candidate.object}, {kFirstTiming}, {})
            .at(0);
    // A sample can take far longer than its call, as with cold caches or a simulated device.
    sample_time =
        std::max({Seconds(seconds), measurer_.now() - prepared - kFirstTiming, kSampleTime});
  }
  shortlist_.default_seconds = seconds;
  budget_.calibrate_runs(prepared - start, sample_time);
  log_step(fmt::format("the default took {:.3f} s to compile and {:.3f} s to check",
                       budget_.compile_time().count(), (prepared - start).count()));
  log_.add_default(shortlist_.default_candidate, seconds);
  charge();
}

// Feeds the history to the strategy, and returns the fastest of its incumbents.
std::optional<Candidate> PartSearch::replay_history() {
  const cache::Trial* incumbent = nullptr;
  for (const cache::Trial& trial : part_.history) {
    if (!tried_.emplace(trial.schedule, trial.outcome).second) continue;
    const bool is_valid = trial.outcome != Outcome::unconfirmed;
    const double relative_time = is_valid ? trial.seconds / part_.history.front().seconds : 0;
    relative_times_.emplace(trial.code, relative_time);
    if (!trial.choices.empty()) strategy_.observe(trial.choices, {}, relative_time);
    const bool is_faster = incumbent == nullptr || trial.seconds < incumbent->seconds;
    if (trial.outcome == Outcome::incumbent && is_faster) incumbent = &trial;
  }
  if (incumbent == nullptr) return std::nullopt;
  incumbent_hash_ = incumbent->code;
  return Candidate{.plan = space_.replan(incumbent->schedule),
                   .choices = incumbent->choices,
                   .relative_time = relative_times_.at(incumbent->code)};
}

// Submits the candidates that come from outside this run. They are compiled for the final
// comparison, and not for a trial.
void PartSearch::submit_finalists() {
  std::optional<Candidate> incumbent = replay_history();
  if (incumbent) finalists_[submit(std::move(*incumbent))] = &PartSearch::restore_incumbent;
  if (part_.baseline) finalists_[submit({*part_.baseline})] = &PartSearch::set_baseline;
  if (!part_.previous_winner) return;
  Candidate previous_winner{*part_.previous_winner};
  const auto earlier = tried_.find(previous_winner.text);
  if (previous_winner.text == shortlist_.default_candidate.text) return;
  if (earlier != tried_.end() && is_fault(earlier->second)) return;
  // Choices that were stored by another version of Kiln, or for other sizes, may no longer lead
  // to it.
  const std::optional<Candidate> chosen = candidate_for(part_.previous_choices);
  if (chosen && chosen->text == previous_winner.text) {
    previous_winner = *chosen;
  } else {
    hints_.push_front(part_.previous_choices);
  }
  previous_winner_is_new_ = tried_.emplace(previous_winner.text, Outcome::timed).second;
  finalists_[submit(std::move(previous_winner))] = &PartSearch::set_previous_winner;
}

void PartSearch::restore_incumbent(Candidate incumbent) {
  // The stored verification holds only if compiling it again gave the same code.
  incumbent.verified = code_hash(incumbent.object) == incumbent_hash_;
  shortlist_.incumbent = std::move(incumbent);
  budget_.reserve_final(shortlist_.incumbent.relative_time);
}

void PartSearch::set_baseline(Candidate baseline) {
  shortlist_.baseline = std::move(baseline);
  budget_.reserve_final(shortlist_.incumbent.relative_time);
}

void PartSearch::set_previous_winner(Candidate previous_winner) {
  if (previous_winner_is_new_) ready_.push_front(previous_winner);
  const auto known = relative_times_.find(code_hash(previous_winner.object));
  if (known != relative_times_.end()) previous_winner.relative_time = known->second;
  shortlist_.previous_winner = std::move(previous_winner);
  budget_.reserve_final(shortlist_.incumbent.relative_time);
}

bool PartSearch::propose() {
  while (repeats_ < kMostRepeats && has_time()) {
    std::optional<Choices> choices = hints_.empty() ? strategy_.next() : hints_.front();
    if (!hints_.empty()) hints_.pop_front();
    std::optional<Candidate> candidate = choices ? candidate_for(*choices) : std::nullopt;
    ++repeats_;
    if (!candidate || !tried_.emplace(candidate->text, Outcome::timed).second) continue;
    repeats_ = 0;
    submit(std::move(*candidate));
    return true;
  }
  return false;
}

// The candidate keeps only the choices that took effect. Nothing if they cannot be planned.
std::optional<Candidate> PartSearch::candidate_for(const Choices& choices) {
  try {
    Candidate candidate{space_.plan(choices)};
    for (const Knob& knob : candidate.plan.knobs) {
      const auto choice = choices.find(knob.name);
      if (choice != choices.end() && choice->second == knob.chosen)
        candidate.choices.insert(*choice);
    }
    return candidate;
  } catch (const std::exception& error) {
    const Failure failure = Failure::from(error);
    log_.add_failure(
        shortlist_.incumbent.plan,
        {failure.outcome(), fmt::format("while planning a change to it, {}", failure.what())});
    return std::nullopt;
  }
}

int PartSearch::submit(Candidate candidate) {
  const int ticket = shared_.submit(number_, candidate.text);
  compiling_.emplace(ticket, std::move(candidate));
  return ticket;
}

void PartSearch::receive(CompileResult compiled) {
  Candidate candidate = std::move(compiling_.extract(compiled.ticket).mapped());
  candidate.object = std::move(compiled.object);
  const auto finalist = finalists_.extract(compiled.ticket);
  if (!compiled.failure && finalist) {
    (this->*finalist.mapped())(std::move(candidate));
  } else if (!compiled.failure) {
    ready_.push_back(std::move(candidate));
  } else if (finalist) {
    // A final comparison without it could replace the previous winner by a slower one.
    const bool is_default = finalist.mapped() == &PartSearch::set_default;
    if (is_default || compiled.failure->outcome() == Outcome::unfinished)
      throw Failure(*compiled.failure);
    log_.add_failure(candidate.plan, *compiled.failure);
  } else if (compiled.failure->outcome() != Outcome::unfinished) {
    finish_trial(std::move(candidate), {compiled.failure->outcome(), 0, compiled.failure->what()});
  }
}

void PartSearch::measure_ready() {
  std::vector<Candidate> batch;
  while (!ready_.empty() && std::ssize(batch) < measurer_.timing_slots()) {
    Candidate candidate = std::move(ready_.front());
    ready_.pop_front();
    const auto [known, is_new] = relative_times_.emplace(code_hash(candidate.object), 0);
    candidate.relative_time = known->second;
    if (is_new) {
      batch.push_back(std::move(candidate));
    } else {
      finish_trial(std::move(candidate), {Outcome::duplicate});
    }
  }

  // A copy, since the incumbent may change before the last result is in.
  const Candidate incumbent = shortlist_.incumbent;
  std::vector<Comparison> comparisons;
  for (const Candidate& candidate : batch) {
    comparisons.push_back({incumbent.object, incumbent.relative_time * shortlist_.default_seconds,
                           candidate.object, budget_.comparison_timeouts(), number_});
  }
  const Seconds start = measurer_.now();
  measurer_.compare_all(comparisons, [&](std::size_t place, ComparisonResult result) {
    const Seconds time = measurer_.now() - start;
    // A candidate that only started too late is left for the next run.
    const bool is_late = shared_.stop.is_interrupted() || !budget_.is_slow(time);
    if (result.outcome == Outcome::unfinished && is_late) return;
    budget_.record_comparison(time, result.verify_time);
    Candidate candidate = batch[place];
    candidate.relative_time = result.ratio * incumbent.relative_time;
    candidate.verified = result.outcome == Outcome::incumbent;
    if (candidate.verified &&
        candidate.relative_time >= kFasterRatio * shortlist_.incumbent.relative_time) {
      result.outcome = Outcome::timed;
    }
    finish_trial(std::move(candidate), result);
  });
}

void PartSearch::finish_trial(Candidate candidate, const ComparisonResult& result) {
  log_.add_trial(candidate, result);
  const double relative_time = result.outcome == Outcome::unconfirmed ? 0 : candidate.relative_time;
  if (!candidate.choices.empty())
    strategy_.observe(candidate.choices, candidate.plan.knobs, relative_time);
  // The observation may give the strategy new steps.
  repeats_ = 0;
  if (result.outcome == Outcome::duplicate) return;
  relative_times_[code_hash(candidate.object)] = relative_time;
  if (shortlist_.previous_winner && shortlist_.previous_winner->text == candidate.text) {
    shortlist_.previous_winner = relative_time > 0 ? std::optional(candidate) : std::nullopt;
  }
  if (relative_time == 0 || relative_time > kShortlistRatio * shortlist_.incumbent.relative_time)
    return;

  if (result.outcome == Outcome::incumbent) std::swap(candidate, shortlist_.incumbent);
  shortlist_.runners_up.push_back(std::move(candidate));
  budget_.reserve_final(shortlist_.incumbent.relative_time);
}

bool PartSearch::has_time() {
  return part_.count > 0 && !shared_.stop.is_interrupted() && !shared_.stop.is_stopped() &&
         budget_.has_time();
}

void PartSearch::compare_finalists() {
  winner_ = run_final_comparison(number_, shortlist_, measurer_, budget_, shared_.stop, log_);
  charge();
}

Seconds PartSearch::elapsed() const { return spent_ + (measurer_.now() - shared_.charged); }

void PartSearch::charge() {
  const Seconds now = measurer_.now();
  spent_ += now - std::exchange(shared_.charged, now);
}

const Candidate& PartSearch::in_use() const {
  return part_.previous_is_in_use && shortlist_.previous_winner ? *shortlist_.previous_winner
                                                                : shortlist_.default_candidate;
}

const Candidate& PartSearch::best() const {
  if (winner_ != nullptr) return *winner_;
  const Candidate& incumbent = shortlist_.incumbent;
  const bool is_other = incumbent.verified && incumbent.text != shortlist_.default_candidate.text;
  return is_other ? incumbent : shortlist_.default_candidate;
}

Prospect PartSearch::prospect() const {
  const TunePart state = log_.progress();
  const double effort = log_.earlier_seconds() + spent_.count();
  const auto promised = static_cast<double>(compiling_.size() + ready_.size());
  return {.best_seconds = part_.count * state.best_seconds,
          .default_seconds = part_.count * state.default_seconds,
          .roofline_cost = part_.count * part_.roofline_cost,
          .knobs = static_cast<int>(shortlist_.incumbent.plan.knobs.size()),
          .fruitless_trials = log_.fruitless_trials(),
          .effort = effort * (1 + (promised / std::max(state.trials, 1)))};
}

TunePart PartSearch::progress() const { return log_.progress(); }

PartResult PartSearch::result(const Candidate& winner) const {
  PartResult result = log_.result(winner, shortlist_.default_seconds);
  result.had_final_comparison = winner_ != nullptr;
  if (result.had_final_comparison && shortlist_.baseline) {
    result.baseline_seconds = shortlist_.baseline->relative_time * shortlist_.default_seconds;
  }
  return result;
}

}  // namespace kiln::tuner
