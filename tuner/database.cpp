#include "tuner/database.h"

#include <algorithm>

#include "jit/misses.h"
#include "support/fail.h"
#include "tuner/search/trial_log.h"

namespace kiln::tuner {
namespace {

/// How many hints are taken from each source.
constexpr std::size_t kMostHints = 3;

/// All that a trial's outcome depends on beyond the key. Another build of Kiln makes other code of
/// the same schedule, so neither its timings nor its faults hold for this one.
std::string conditions_of(const jit::Request& request, const Task& task) {
  std::string text = to_text(jit::code_conditions(request)) + (task.cold_caches ? "cold" : "warm");
  for (const std::string& example : task.examples) text += fmt::format(" {}", code_hash(example));
  return text;
}

cache::Tuning record_of(const jit::Request& request, const SearchResult& found, bool cold) {
  return {.schedule = schedules::to_text(found.plan.numbered),
          .choices = found.choices,
          .best_seconds = found.best_seconds,
          .default_seconds = found.default_seconds,
          .trials = found.trials,
          .cold = cold,
          .label = jit::label_of(request.problem)};
}

Seconds time_searched(const jit::Selection& selection, bool cold) {
  const bool counts = selection.origin == ScheduleOrigin::tuned && selection.record->cold == cold;
  return Seconds(counts ? selection.record->search_seconds : 0);
}

// Nothing if the schedule is not legal for the request, as one tuned for other conditions may not
// be.
std::optional<Plan> plan_of(const jit::Request& request, const cache::Tuning& tuning) {
  try {
    return planner::plan(request.problem, schedules::parse_directives(tuning.schedule, "<cache>"));
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool relies_on_constant_sizes(jit::Request request, const cache::Tuning& winner) {
  if (runtime::all_known(request.problem.fixed) || plan_of(request, winner)) return false;
  request.problem.fixed.assign(winner.key.sizes.begin(), winner.key.sizes.end());
  return plan_of(request, winner).has_value();
}

}  // namespace

// Another search may have stored its winner meanwhile. The two were never timed side by side, so
// that of the longer run stays.
void Database::Slot::offer(const cache::Store& store, cache::Tuning record, Seconds spent) {
  record.key = key;
  const double before = known ? known->search_seconds : 0;
  const bool is_taken = store.offer_tuning(record, [&](const cache::Tuning& held) {
    const bool is_known =
        known && held.schedule == known->schedule && held.search_seconds == before;
    const double theirs = held.search_seconds - (held.search_seconds >= before ? before : 0);
    return !is_known && theirs >= spent.count();
  });
  if (is_taken) known = std::move(record);
}

Database::Slot Database::slot_of(const jit::Request& request,
                                 const std::vector<cache::Tuning>& winners) {
  const cache::TuningKey key = jit::tuning_key(request);
  if (winners.empty() || winners.front().key.sizes != key.sizes) return {key};
  const cache::Tuning& winner = winners.front();
  if (winner.key == key && relies_on_constant_sizes(request, winner)) {
    return {jit::for_run_time_sizes(key)};
  }
  return {winner.key, winner};
}

Database::Database(jit::Request& request, const TuneOptions& options)
    : request_(request),
      options_(options),
      winners_(jit::winners_of(request)),
      earlier_(jit::select_plan(request, winners_)),
      slot_(slot_of(request, winners_)),
      searched_(options.retune ? Seconds() : time_searched(earlier_, options.cold_caches)) {}

std::optional<TuneResult> Database::cached_result() const {
  const bool frozen = request_.store && request_.store->frozen();
  if (!frozen && searched_ < options_.budget) return std::nullopt;
  if (earlier_.origin != ScheduleOrigin::tuned && request_.strict) {
    fail(ErrorCode::cache, "the strict cache {} has no winner for {}: {}",
         request_.store.value().path(), jit::label_of(request_.problem),
         jit::why_untuned(request_));
  }
  return earlier_result();
}

TuneResult Database::earlier_result() const {
  const Schedule schedule = schedules::schedule_from(earlier_.plan.named);
  if (earlier_.origin != ScheduleOrigin::tuned) return {.schedule = schedule};
  const cache::Tuning& record = earlier_.record.value();
  return {.schedule = schedule,
          .trials = static_cast<int>(record.trials),
          .default_seconds = record.default_seconds,
          .best_seconds = record.best_seconds,
          .from_cache = true,
          .resumed_trials = static_cast<int>(record.trials)};
}

void Database::attach(SearchOptions& search, const Task& task, const StageHashes& stage_hashes) {
  if (!request_.store) return;
  const cache::Store& store = *request_.store;
  const cache::TuningKey key = jit::tuning_key(request_);
  conditions_ = conditions_of(request_, task);

  const std::vector<cache::Tuning> related = jit::related_tunings(request_);
  search.hints = hints(related, stage_hashes);
  if (earlier_.record) {
    search.previous_winner = earlier_.plan;
    search.previous_choices = earlier_.record->choices;
  } else if (!related.empty() && related.front().key.sizes == key.sizes) {
    // Its choices are steps from another default, and may no longer lead to it.
    search.previous_winner = plan_of(request_, related.front());
    search.previous_choices = related.front().choices;
  }
  if (!options_.schedule.empty()) {
    jit::Request unconstrained = request_;
    unconstrained.partial = {};
    const std::vector<cache::Tuning> winners = jit::winners_of(unconstrained);
    jit::Selection selection = jit::select_plan(unconstrained, winners);
    search.baseline = selection.plan;
    unconstrained_ = {unconstrained, std::move(selection), slot_of(unconstrained, winners)};
  }

  // Stored times are relative to the first trial, the default's, and are useless without it.
  search.history = store.trials_of(key, conditions_);
  if (!search.history.empty() && (options_.retune || search.history.front().number != 1)) {
    store.forget_trials(key, conditions_);
    search.history.clear();
  }
  for (const cache::Trial& trial : search.history) {
    searched_ = std::max(searched_, Seconds(trial.elapsed_seconds));
  }
  search.record = [this](const cache::Trial& trial) {
    unstored_.push_back(trial);
    store_trials();
  };
  search.improved = [this](const SearchResult& found) { store_best_so_far(found); };
}

void Database::store_trials() {
  const cache::TuningKey key = jit::tuning_key(request_);
  while (!unstored_.empty() &&
         request_.store.value().add_trial(key, conditions_, unstored_.front())) {
    unstored_.pop_front();
  }
}

// Leaves a winner however the process ends. It is credited with none of this run's search time.
void Database::store_best_so_far(const SearchResult& found) {
  // The default has not been compared with the previous winner, while every later incumbent has
  // beaten it.
  if (earlier_.record && found.best_seconds == found.default_seconds) return;
  has_improved_ = true;
  cache::Tuning record = record_of(request_, found, options_.cold_caches);
  record.search_seconds = time_searched(earlier_, options_.cold_caches).count();
  slot_.offer(request_.store.value(), std::move(record), {});
}

// The choices that won for the nearest sizes, for other threads or rounding rules, for equal stages
// of other programs, and under other timing conditions.
std::vector<Choices> Database::hints(const std::vector<cache::Tuning>& related,
                                     const StageHashes& stage_hashes) const {
  std::vector<Choices> hints;
  for (const std::vector<cache::Tuning>* source : {&winners_, &related}) {
    for (std::size_t n = 0; n < std::min(source->size(), kMostHints); ++n) {
      hints.push_back((*source)[n].choices);
    }
  }
  hints.push_back(stage_hashes.for_program(request_.store->find_stages(stage_hashes.stages())));

  std::vector<cache::Trial> trials = request_.store->trials_of(jit::tuning_key(request_));
  std::erase_if(trials, [](const cache::Trial& trial) { return trial.seconds == 0; });
  std::ranges::stable_sort(trials, {}, &cache::Trial::seconds);
  trials.resize(std::min(trials.size(), kMostHints));
  for (const cache::Trial& trial : trials) hints.push_back(trial.choices);
  std::erase(hints, Choices());
  return hints;
}

TuneResult Database::commit(const SearchResult& found, Seconds spent,
                            const StageHashes& stage_hashes) {
  const bool is_new_result = found.default_seconds > 0 &&
                             (found.had_final_comparison || has_improved_ || !earlier_.record);
  if (!is_new_result) return earlier_result();
  if (request_.store) store_winner(found, spent, stage_hashes);
  return {.schedule = schedules::schedule_from(found.plan.named),
          .trials = found.trials,
          .default_seconds = found.default_seconds,
          .best_seconds = found.best_seconds,
          .faults = found.faults,
          .resumed_trials = found.resumed_trials};
}

void Database::store_winner(const SearchResult& found, Seconds spent,
                            const StageHashes& stage_hashes) {
  cache::Tuning record = record_of(request_, found, options_.cold_caches);
  record.search_seconds = (searched_ + spent).count();
  // The longer it took to find, the longer it is worth waiting for another process's lock.
  cache::Store patient = request_.store.value();
  patient.set_patience(std::clamp(spent, patient.patience(), cache::kUsualPatience), true);
  slot_.offer(patient, record, spent);

  store_trials();
  request_.store->put_binary(jit::binary_key(request_, found.plan), record.label, found.object);
  if (unconstrained_) {
    store_unconstrained(found);
  } else if (!found.choices.empty()) {
    request_.store->put_stages(stage_hashes.by_stage(found.plan, found.choices));
  }
}

// A winner under a partial schedule also serves callers who give none, unless it is slower than
// what they would otherwise get.
void Database::store_unconstrained(const SearchResult& found) {
  auto& [request, current, slot] = unconstrained_.value();
  const bool same =
      schedules::to_text(found.plan.numbered) == schedules::to_text(current.plan.numbered);
  if (!same && found.best_seconds > found.baseline_seconds.value_or(0)) return;
  cache::Tuning record = record_of(request, found, options_.cold_caches);
  record.search_seconds = time_searched(current, options_.cold_caches).count();
  record.default_seconds = current.origin == ScheduleOrigin::tuned
                               ? current.record->default_seconds
                               : found.baseline_seconds.value_or(found.best_seconds);
  slot.offer(request.store.value(), std::move(record), {});
}

}  // namespace kiln::tuner
