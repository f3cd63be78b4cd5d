#include "tuner/search/search.h"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

#include "support/fail.h"
#include "support/log.h"
#include "tuner/search/final_comparison.h"

namespace kiln::tuner {
namespace {

/// A candidate within this ratio of the incumbent's time may reach the final comparison.
constexpr double kShortlistRatio = 1.04;
/// The space counts as exhausted when this many proposals in a row are nothing new.
constexpr int kMostRepeats = 400;
constexpr Seconds kFirstTiming = std::chrono::milliseconds(30);

class Search {
 public:
  Search(const SearchSpace& space, SearchStrategy& strategy, Measurer& measurer,
         const SearchOptions& options)
      : space_(space),
        strategy_(strategy),
        measurer_(measurer),
        options_(options),
        budget_(measurer, options.start, options.budget),
        log_(space, options),
        hints_(options.hints.begin(), options.hints.end()) {}

  SearchResult run() && {
    measurer_.watch([this] { return log_.is_interrupted(); });
    try {
      start_up();
    } catch (const Failure& failure) {
      if (failure.outcome() == Outcome::unfinished) return finish(nullptr);
      if (failure.code() == ErrorCode::internal) {
        fail(failure.code(),
             "the default schedule failed: {}. This is Kiln's fault; please report it",
             failure.what());
      }
      fail(failure.code(), "the default schedule cannot be tried: {}", failure.what());
    }
    while (has_time()) {
      if (!ready_.empty()) {
        measure_ready();
        continue;
      }
      propose();
      if (compiling_.empty()) break;
      for (CompileResult& compiled : measurer_.collect(budget_.compile_timeouts()))
        receive(compiled);
    }
    if (log_.is_interrupted()) return finish(nullptr);
    return finish(run_final_comparison(shortlist_, measurer_, budget_, log_));
  }

 private:
  bool has_time() { return !log_.is_interrupted() && !log_.is_stopped() && budget_.has_time(); }

  /// `winner` is that of the final comparison, or null if there was none.
  SearchResult finish(const Candidate* winner) {
    const Candidate& best =
        shortlist_.incumbent.verified ? shortlist_.incumbent : shortlist_.default_candidate;
    SearchResult result =
        std::move(log_).finish(winner != nullptr ? *winner : best, shortlist_.default_seconds);
    result.had_final_comparison = winner != nullptr;
    if (result.had_final_comparison && shortlist_.baseline) {
      result.baseline_seconds = shortlist_.baseline->relative_time * shortlist_.default_seconds;
    }
    return result;
  }

  /// Waits for a compile that the search cannot do without.
  std::vector<CompileResult> await(Timeouts timeouts) {
    std::vector<CompileResult> compiled = measurer_.collect(timeouts);
    if (compiled.empty()) throw Failure(Outcome::unfinished, "it was not compiled in time");
    return compiled;
  }

  /// Compiles and times the default, and compiles the finalists that are known already, even if
  /// that takes longer than a short budget.
  void start_up() {
    Candidate& default_candidate = shortlist_.default_candidate;
    default_candidate = {.plan = space_.plan({}), .relative_time = 1, .verified = true};
    const Seconds start = measurer_.now();
    measurer_.submit(tickets_++, default_candidate.text);
    CompileResult compiled = await(budget_.default_compile_timeouts()).at(0);
    if (compiled.failure) throw Failure(*compiled.failure);
    default_candidate.object = std::move(compiled.object);
    const Seconds compile_time = measurer_.now() - start;
    budget_.calibrate(compile_time, {}, {});
    shortlist_.incumbent = default_candidate;
    tried_[default_candidate.text] = Outcome::incumbent;
    relative_times_[code_hash(default_candidate.object)] = 1;
    strategy_.observe({}, default_candidate.plan.knobs, 1);

    submit_finalists(replay_history());
    // These compile while the data is made.
    propose();
    time_default(compile_time);
    log_.add_default(default_candidate, shortlist_.default_seconds, budget_.elapsed());
    while (!finalists_.empty()) {
      for (CompileResult& one : await({.hang = budget_.compile_timeouts().hang})) {
        receive(one);
      }
    }
  }

  void time_default(Seconds compile_time) {
    const Seconds start = measurer_.now();
    Seconds sample_time =
        measurer_.prepare(shortlist_.default_candidate.object, budget_.default_run_timeouts());
    const Seconds prepared = measurer_.now();
    double seconds = sample_time.count();
    if (sample_time < 3 * kLongCall) {
      seconds =
          measurer_.time_interleaved({shortlist_.default_candidate.object}, {kFirstTiming}, {})
              .at(0);
      // A sample can take far longer than its call, as with cold caches or a simulated device.
      sample_time =
          std::max({Seconds(seconds), measurer_.now() - prepared - kFirstTiming, kSampleTime});
    }
    shortlist_.default_seconds = seconds;
    budget_.calibrate(compile_time, prepared - start, sample_time);
    log_step(fmt::format("the default took {:.3f} s to compile and {:.3f} s to check",
                         compile_time.count(), (prepared - start).count()));
  }

  /// Feeds the history to the strategy, and returns the fastest of its incumbents.
  std::optional<Candidate> replay_history() {
    const cache::Trial* incumbent = nullptr;
    for (const cache::Trial& trial : options_.history) {
      if (!tried_.emplace(trial.schedule, trial.outcome).second) continue;
      const bool is_valid = trial.outcome != Outcome::unconfirmed;
      const double relative_time = is_valid ? trial.seconds / options_.history.front().seconds : 0;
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

  /// Submits the candidates that come from outside this run. They are compiled for the final
  /// comparison, and not for a trial.
  void submit_finalists(std::optional<Candidate> incumbent) {
    if (incumbent) finalists_[submit(std::move(*incumbent))] = &Search::restore_incumbent;
    if (options_.baseline) finalists_[submit({*options_.baseline})] = &Search::set_baseline;
    if (!options_.previous_winner) return;
    Candidate previous_winner{*options_.previous_winner};
    const auto earlier = tried_.find(previous_winner.text);
    if (previous_winner.text == shortlist_.default_candidate.text) return;
    if (earlier != tried_.end() && is_fault(earlier->second)) return;
    // Choices that were stored by another version of Kiln, or for other sizes, may no longer lead
    // to it.
    const std::optional<Candidate> chosen = candidate_for(options_.previous_choices);
    if (chosen && chosen->text == previous_winner.text) {
      previous_winner = *chosen;
    } else {
      hints_.push_front(options_.previous_choices);
    }
    previous_winner_is_new_ = tried_.emplace(previous_winner.text, Outcome::timed).second;
    finalists_[submit(std::move(previous_winner))] = &Search::set_previous_winner;
  }

  void restore_incumbent(Candidate incumbent) {
    // The stored verification holds only if compiling it again gave the same code.
    incumbent.verified = code_hash(incumbent.object) == incumbent_hash_;
    shortlist_.incumbent = std::move(incumbent);
    budget_.reserve_final(shortlist_.incumbent.relative_time);
  }

  void set_baseline(Candidate baseline) {
    shortlist_.baseline = std::move(baseline);
    budget_.reserve_final(shortlist_.incumbent.relative_time);
  }

  void set_previous_winner(Candidate previous_winner) {
    if (previous_winner_is_new_) ready_.push_front(previous_winner);
    shortlist_.previous_winner = std::move(previous_winner);
    budget_.reserve_final(shortlist_.incumbent.relative_time);
  }

  /// Keeps every compile slot busy, with as few candidates as that takes: each is proposed without
  /// the results of those before it.
  void propose() {
    while (std::ssize(compiling_) < measurer_.compile_slots() && repeats_ < kMostRepeats &&
           has_time()) {
      std::optional<Choices> choices = hints_.empty() ? strategy_.next() : hints_.front();
      if (!hints_.empty()) hints_.pop_front();
      std::optional<Candidate> candidate = choices ? candidate_for(*choices) : std::nullopt;
      ++repeats_;
      if (!candidate || !tried_.emplace(candidate->text, Outcome::timed).second) continue;
      repeats_ = 0;
      submit(std::move(*candidate));
    }
  }

  /// The candidate keeps only the choices that took effect. Nothing if they cannot be planned.
  std::optional<Candidate> candidate_for(const Choices& choices) {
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

  int submit(Candidate candidate) {
    measurer_.submit(tickets_, candidate.text);
    compiling_.emplace(tickets_, std::move(candidate));
    return tickets_++;
  }

  void receive(CompileResult& compiled) {
    Candidate candidate = std::move(compiling_.extract(compiled.ticket).mapped());
    candidate.object = std::move(compiled.object);
    const auto finalist = finalists_.extract(compiled.ticket);
    if (!compiled.failure && finalist) {
      (this->*finalist.mapped())(std::move(candidate));
    } else if (!compiled.failure) {
      ready_.push_back(std::move(candidate));
    } else if (finalist) {
      // A final comparison without it could replace the previous winner by a slower one.
      if (compiled.failure->outcome() == Outcome::unfinished) throw Failure(*compiled.failure);
      log_.add_failure(candidate.plan, *compiled.failure);
    } else if (compiled.failure->outcome() != Outcome::unfinished) {
      finish_trial(std::move(candidate),
                   {compiled.failure->outcome(), 0, compiled.failure->what()});
    }
  }

  void measure_ready() {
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
                             candidate.object, budget_.comparison_timeouts()});
    }
    const Seconds start = measurer_.now();
    measurer_.compare_all(comparisons, [&](std::size_t place, ComparisonResult result) {
      const Seconds time = measurer_.now() - start;
      // A candidate that only started too late is left for the next run.
      const bool is_late = log_.is_interrupted() || !budget_.is_slow(time);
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

  void finish_trial(Candidate candidate, const ComparisonResult& result) {
    log_.add_trial(candidate, result, budget_.elapsed());
    const double relative_time =
        result.outcome == Outcome::unconfirmed ? 0 : candidate.relative_time;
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

  const SearchSpace& space_;
  SearchStrategy& strategy_;
  Measurer& measurer_;
  const SearchOptions& options_;
  TimeBudget budget_;
  TrialLog log_;
  Shortlist shortlist_;

  /// A candidate goes through these in order. Those being compiled are known by their tickets.
  std::deque<Choices> hints_;
  std::map<int, Candidate> compiling_;
  std::deque<Candidate> ready_;
  int tickets_ = 0;
  std::map<int, void (Search::*)(Candidate)> finalists_;
  std::uint64_t incumbent_hash_ = 0;
  bool previous_winner_is_new_ = false;

  /// Every schedule that was ever proposed, and the relative time of all code that was ever timed,
  /// by its hash.
  std::unordered_map<std::string, Outcome> tried_;
  std::unordered_map<std::uint64_t, double> relative_times_;
  int repeats_ = 0;
};

}  // namespace

SearchResult search(const SearchSpace& space, SearchStrategy& strategy, Measurer& measurer,
                    const SearchOptions& options) {
  return Search(space, strategy, measurer, options).run();
}

}  // namespace kiln::tuner
