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
std::string conditions_of(const jit::Request& request, const Task& task, int part) {
  std::string text = to_text(jit::code_conditions(request)) + (task.cold_caches ? "cold" : "warm");
  if (task.whole) text += fmt::format(" after {}", task.whole->cache_states[part].evicted_bytes);
  return text + task.examples_hash;
}

cache::Tuning record_of(const jit::Request& request, const PartResult& found, bool cold) {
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
cache::Offer Database::Slot::offer_of(cache::Tuning record, Seconds spent) const {
  record.key = key;
  return {std::move(record), [this, spent](const cache::Tuning& held) {
            const double before = known ? known->search_seconds : 0;
            const bool is_known =
                known && held.schedule == known->schedule && held.search_seconds == before;
            const double theirs =
                held.search_seconds - (held.search_seconds >= before ? before : 0);
            return !is_known && theirs >= spent.count();
          }};
}

void Database::Slot::offer(const cache::Store& store, cache::Tuning record, Seconds spent) {
  cache::Offer offer = offer_of(std::move(record), spent);
  if (store.offer_tuning(offer.tuning, offer.stays)) known = std::move(offer.tuning);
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

void Database::check_strictness() const {
  if (is_tuned() || !request_.strict) return;
  fail(ErrorCode::cache, "the strict cache {} has no winner for {}: {}",
       request_.store.value().path(), jit::label_of(request_.problem), jit::why_untuned(request_));
}

PartResult Database::earlier_result() const {
  if (!is_tuned()) return {.plan = earlier_.plan};
  const cache::Tuning& record = earlier_.record.value();
  return {.plan = earlier_.plan,
          .trials = static_cast<int>(record.trials),
          .resumed_trials = static_cast<int>(record.trials),
          .default_seconds = record.default_seconds,
          .best_seconds = record.best_seconds};
}

void Database::attach(SearchPart& search, const Task& task, int part,
                      const StageHashes& stage_hashes) {
  if (!request_.store) return;
  const cache::Store& store = *request_.store;
  const cache::TuningKey key = jit::tuning_key(request_);
  conditions_ = conditions_of(request_, task, part);
  stage_hashes_ = &stage_hashes;

  const std::vector<cache::Tuning> related = jit::related_tunings(request_);
  search.hints = hints(related, stage_hashes);
  if (earlier_.record) {
    search.previous_winner = earlier_.plan;
    search.previous_choices = earlier_.record->choices;
  } else if (!related.empty() && related.front().key.sizes == key.sizes) {
    // Its choices are steps from another default, and may no longer lead to it.
    search.previous_winner = plan_of(request_, related.front());
    search.previous_choices = related.front().choices;
    search.previous_is_in_use = false;
  }
  // Those who give no schedule may have other parts, and no winner is confirmed on their whole.
  if (!options_.schedule.empty() && !task.whole) {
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
  if (!task.whole) search.improved = [this](const PartResult& found) { store_best_so_far(found); };
}

void Database::store_trials() {
  const cache::TuningKey key = jit::tuning_key(request_);
  while (!unstored_.empty() &&
         request_.store.value().add_trial(key, conditions_, unstored_.front())) {
    unstored_.pop_front();
  }
}

// Leaves a winner however the process ends. It is credited with none of this run's search time.
void Database::store_best_so_far(const PartResult& found) {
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

bool Database::is_new_result(const PartResult& found) const {
  return found.default_seconds > 0 &&
         (found.had_final_comparison || has_improved_ || !earlier_.record);
}

void Database::commit(std::span<const Winner> winners) {
  const std::optional<cache::Store>& store = winners.front().database.request_.store;
  if (!store) return;
  std::vector<cache::Offer> offers;
  Seconds total = {};
  for (const auto& [database, found, spent] : winners) {
    cache::Tuning record = record_of(database.request_, found, database.options_.cold_caches);
    record.search_seconds = (database.searched_ + spent).count();
    offers.push_back(database.slot_.offer_of(std::move(record), spent));
    total += spent;
  }
  // The longer it took to find, the longer it is worth waiting for another process's lock.
  cache::Store patient = *store;
  patient.set_patience(std::clamp(total, patient.patience(), cache::kUsualPatience), true);
  const std::vector<bool> is_taken = cache::offer_tunings(patient, offers);
  for (std::size_t n = 0; n < winners.size(); ++n) {
    Database& database = winners[n].database;
    if (is_taken[n]) database.slot_.known = std::move(offers[n].tuning);
    database.store_beside_winner(winners[n].found);
  }
}

void Database::renew(double default_seconds, double best_seconds, Seconds spent) {
  if (!earlier_.record) return;
  cache::Tuning record = *earlier_.record;
  record.default_seconds = default_seconds;
  record.best_seconds = best_seconds;
  record.search_seconds = (searched_ + spent).count();
  record.cold = options_.cold_caches;
  record.label = jit::label_of(request_.problem);
  slot_.offer(request_.store.value(), std::move(record), spent);
}

void Database::store_beside_winner(const PartResult& found) {
  store_trials();
  request_.store->put_binary(jit::binary_key(request_, found.plan), jit::label_of(request_.problem),
                             found.object);
  if (unconstrained_) {
    store_unconstrained(found);
  } else if (!found.choices.empty() && request_.partial.stages.empty()) {
    request_.store->put_stages(stage_hashes_->by_stage(found.plan, found.choices));
  }
}

// A winner under a partial schedule also serves callers who give none, unless it is slower than
// what they would otherwise get.
void Database::store_unconstrained(const PartResult& found) {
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
