#include "tuner/archive.h"

#include <algorithm>

#include "jit/misses.h"
#include "support/fail.h"
#include "tuner/search/journal.h"

namespace kiln::tuner {
namespace {

/// From each source of hints.
constexpr std::size_t kMostHints = 3;

/// All that a trial's outcome depends on beyond the key. Another build of Kiln makes other code of
/// the same schedule, so neither its timings nor its faults hold for this one.
std::string conditions_of(const jit::Request& request, const Assignment& assignment) {
  std::string text =
      to_text(jit::code_conditions(request)) + (assignment.cold_caches ? "cold" : "warm");
  for (const std::string& example : assignment.examples)
    text += fmt::format(" {}", code_of(example));
  return text;
}

cache::Tuning record_of(const jit::Request& request, const SearchResult& found, bool cold) {
  return {.key = jit::tuning_key(request),
          .schedule = schedules::to_text(found.plan.numbered),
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

}  // namespace

Archive::Archive(jit::Request& request, const TuneOptions& options)
    : request_(request),
      options_(options),
      winners_(jit::winners_of(request)),
      earlier_(jit::select_plan(request, winners_)),
      searched_(options.retune ? Seconds() : time_searched(earlier_, options.cold_caches)) {}

std::optional<TuneResult> Archive::finished() const {
  const bool frozen = request_.store && request_.store->frozen();
  if (!frozen && searched_ < options_.budget) return std::nullopt;
  if (earlier_.origin != ScheduleOrigin::tuned) {
    if (request_.strict) {
      fail(ErrorCode::cache, "the strict cache {} has no winner for {}: {}",
           request_.store.value().path(), jit::label_of(request_.problem),
           jit::why_untuned(request_));
    }
    return TuneResult{.schedule = schedules::schedule_from(earlier_.plan.named)};
  }
  const cache::Tuning& record = earlier_.record.value();
  return TuneResult{.schedule = schedules::schedule_from(earlier_.plan.named),
                    .trials = static_cast<int>(record.trials),
                    .default_seconds = record.default_seconds,
                    .best_seconds = record.best_seconds,
                    .from_cache = true,
                    .resumed_trials = static_cast<int>(record.trials)};
}

void Archive::brief(SearchOptions& search, const Assignment& assignment, const Likeness& likeness) {
  if (!request_.store) return;
  const cache::Store& store = *request_.store;
  const cache::TuningKey key = jit::tuning_key(request_);
  const std::string conditions = conditions_of(request_, assignment);

  search.hints = hints(likeness);
  if (earlier_.record) {
    search.holder = earlier_.plan;
    search.holder_choices = earlier_.record->choices;
  }
  if (!options_.schedule.empty()) {
    jit::Request open = request_;
    open.partial = {};
    jit::Selection selection = jit::select_plan(open);
    search.rival = selection.plan;
    open_ = {std::move(open), std::move(selection)};
  }

  // The default's trial gives the scale of the others, which are of no use if it is damaged.
  search.history = store.trials_of(key, conditions);
  if (!search.history.empty() && (options_.retune || search.history.front().number != 1)) {
    store.forget_trials(key, conditions);
    search.history.clear();
  }
  if (!search.history.empty()) {
    searched_ = std::max(searched_, Seconds(search.history.back().elapsed_seconds));
  }
  search.record = [&store, key, conditions](const cache::Trial& trial) {
    store.add_trial(key, conditions, trial);
  };
}

// What won for the nearest sizes, for equal stages of other programs, and under other conditions.
std::vector<Choices> Archive::hints(const Likeness& likeness) const {
  std::vector<Choices> hints;
  for (const cache::Tuning& winner : winners_) {
    if (hints.size() < kMostHints) hints.push_back(winner.choices);
  }
  hints.push_back(likeness.for_program(request_.store->find_stages(likeness.stages())));

  std::vector<cache::Trial> trials = request_.store->trials_of(jit::tuning_key(request_));
  std::erase_if(trials, [](const cache::Trial& trial) { return trial.seconds == 0; });
  std::ranges::stable_sort(trials, {}, &cache::Trial::seconds);
  trials.resize(std::min(trials.size(), kMostHints));
  for (const cache::Trial& trial : trials) hints.push_back(trial.choices);
  std::erase(hints, Choices());
  return hints;
}

void Archive::keep(const SearchResult& found, Seconds spent, const Likeness& likeness) const {
  if (!request_.store) return;
  cache::Tuning record = record_of(request_, found, options_.cold_caches);
  record.search_seconds = (searched_ + spent).count();
  request_.store->put_binary(jit::binary_key(request_, found.plan), record.label, found.object);
  request_.store->put_tuning(record);
  if (open_) {
    share(found);
  } else if (!found.choices.empty()) {
    request_.store->put_stages(likeness.by_stage(found.plan, found.choices));
  }
}

// A winner within a partial schedule also serves those who give none, unless it is slower than what
// they would get without it.
void Archive::share(const SearchResult& found) const {
  const auto& [request, rival] = open_.value();
  const bool same =
      schedules::to_text(found.plan.numbered) == schedules::to_text(rival.plan.numbered);
  if (!same && found.best_seconds > found.rival_seconds.value_or(0)) return;
  cache::Tuning record = record_of(request, found, options_.cold_caches);
  record.search_seconds = time_searched(rival, options_.cold_caches).count();
  record.default_seconds = rival.origin == ScheduleOrigin::tuned
                               ? rival.record->default_seconds
                               : found.rival_seconds.value_or(found.best_seconds);
  request.store->put_tuning(record);
}

}  // namespace kiln::tuner
