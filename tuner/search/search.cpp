#include "tuner/search/search.h"

#include <algorithm>
#include <deque>

#include "support/fail.h"
#include "support/log.h"
#include "tuner/search/confirmation.h"
#include "tuner/search/part_search.h"

namespace kiln::tuner {
namespace {

/// The rounds that a confirmation gets, if it can have them.
constexpr int kGoodRounds = 9;
/// Confirmations before the end take at most about this share of the time.
constexpr double kCheckpointShare = 0.05;

/// Scales the parts' times, which were taken alone, so that they add up to those of the whole. A
/// later run can then give the same figures from the cache.
void scale_to(const Confirmation::Times& whole, SearchResult& result) {
  const double scale = whole.default_seconds / result.default_seconds;
  const double gain = result.default_seconds - result.best_seconds;
  const double gain_scale = gain > 0 ? (whole.default_seconds - whole.best_seconds) / gain : 0;
  for (PartResult& part : result.parts) {
    const double own_gain = part.default_seconds - part.best_seconds;
    const double least = scale * part.best_seconds / 2;
    part.default_seconds *= scale;
    part.best_seconds = std::max(part.default_seconds - (gain_scale * own_gain), least);
  }
  result.default_seconds = whole.default_seconds;
  result.best_seconds = whole.best_seconds;
}

class Search {
 public:
  Search(std::span<const SearchPart> parts, Measurer& measurer, const SearchOptions& options)
      : inputs_(parts),
        measurer_(measurer),
        options_(options),
        shared_{measurer, StopSignal(options.interrupted),
                [this](int part, const Candidate& tried) { report_progress(part, tried); },
                options.start} {
    const TimeBudget budget(measurer, options.start, options.budget,
                            1 / static_cast<double>(parts.size()));
    for (int number = 0; const SearchPart& part : parts)
      parts_.emplace_back(number++, part, shared_, budget);
  }

  SearchResult run() && {
    measurer_.watch([this] { return shared_.stop.is_interrupted(); });
    if (!start_up()) return result(false);
    while (run_trials()) checkpoint();
    for (std::size_t n = 0; n < parts_.size() && !shared_.stop.is_interrupted(); ++n) {
      leave_time(n);
      parts_[n].compare_finalists();
    }
    if (confirmation_ && !shared_.stop.is_interrupted()) confirm_at_last();
    return result(true);
  }

 private:
  using Chooser = const Candidate& (PartSearch::*)() const;

  /// Compiles and times the defaults, and compiles the finalists that are known already, even if
  /// that takes longer than a short budget. Returns false if even the grace for that ran out.
  bool start_up() {
    try {
      compile_defaults();
      for (PartSearch& part : parts_) part.submit_finalists();
      if (options_.whole) {
        time_whole_and_parts();
      } else {
        // These compile while the data is made.
        propose();
        parts_.front().time_default();
      }
      while (std::ranges::any_of(parts_, &PartSearch::awaits_finalists))
        await({.hang = compile_timeouts().hang});
      return true;
    } catch (const Failure& failure) {
      if (failure.outcome() == Outcome::unfinished) return false;
      if (failure.code() == ErrorCode::internal) {
        fail(failure.code(),
             "the default schedule failed: {}. This is Kiln's fault; please report it",
             failure.what());
      }
      fail(failure.code(), "the default schedule cannot be tried: {}", failure.what());
    }
  }

  void compile_defaults() {
    if (options_.whole && !options_.whole->one_kernel.empty())
      shared_.submit(static_cast<int>(parts_.size()), options_.whole->one_kernel);
    for (PartSearch& part : parts_) part.submit_default();
    const Seconds start = measurer_.now();
    const Seconds grace = parts_.front().budget().default_compile_timeouts().budget;
    while (!shared_.owners.empty()) await({.budget = grace - (measurer_.now() - start)});
    if (options_.whole && options_.whole->compiles_afterwards)
      closing_time_ = measurer_.now() - start;
  }

  void time_whole_and_parts() {
    std::vector<std::string_view> objects;
    for (const PartSearch& part : parts_) objects.emplace_back(part.default_candidate().object);
    const Seconds prepare_time =
        measurer_.prepare_whole(objects, parts_.front().budget().default_run_timeouts());
    shared_.charged = measurer_.now();
    log_step(fmt::format("the whole took {:.3f} s to prepare", prepare_time.count()));
    for (PartSearch& part : parts_) part.time_default();
    const Selection defaults = select(&PartSearch::default_candidate);
    confirmation_.emplace(measurer_, defaults, std::move(one_kernel_), prepare_time,
                          seconds_of(defaults));
  }

  /// Waits for a compile that the search cannot do without.
  void await(Timeouts timeouts) {
    std::vector<CompileResult> compiled = measurer_.collect(timeouts);
    if (compiled.empty()) throw Failure(Outcome::unfinished, "it was not compiled in time");
    receive(std::move(compiled));
  }

  void receive(std::vector<CompileResult> all) {
    for (CompileResult& compiled : all) {
      const std::size_t owner = shared_.owners.extract(compiled.ticket).mapped();
      if (owner < parts_.size()) {
        parts_[owner].receive(std::move(compiled));
        parts_[owner].charge();
      } else if (compiled.failure) {
        throw Failure(*compiled.failure);
      } else {
        one_kernel_ = std::move(compiled.object);
      }
    }
  }

  /// Times what is ready, or else compiles more. Returns false once there is no time or no
  /// candidate.
  bool run_trials() {
    leave_time(0);
    if (std::ranges::none_of(parts_, &PartSearch::has_time)) return false;
    for (PartSearch& part : parts_) {
      if (!part.has_ready() || !part.has_time()) continue;
      part.measure_ready();
      part.charge();
      return true;
    }
    propose();
    if (shared_.owners.empty()) return false;
    receive(measurer_.collect(compile_timeouts()));
    return true;
  }

  /// Keeps every compile slot busy, with as few candidates as that takes: each is proposed without
  /// the results of those before it. A part gets as many at once as can be timed at once.
  void propose() {
    const auto has_slot = [&] { return std::ssize(shared_.owners) < measurer_.compile_slots(); };
    const auto propose_for = [&](std::size_t number) {
      int count = 0;
      while (count < measurer_.timing_slots() && has_slot() && parts_[number].propose()) ++count;
      parts_[number].charge();
      return count > 0;
    };
    while (has_slot()) {
      std::vector<Prospect> prospects;
      for (const PartSearch& part : parts_) prospects.push_back(part.prospect());
      if (!std::ranges::any_of(by_priority(prospects), propose_for)) return;
    }
  }

  [[nodiscard]] Timeouts compile_timeouts() const {
    Timeouts most = parts_.front().budget().compile_timeouts();
    for (const PartSearch& part : parts_)
      most.hang = std::max(most.hang, part.budget().compile_timeouts().hang);
    return most;
  }

  /// Has each part from `first` on leave time for the final comparisons of the others, and for what
  /// follows those.
  void leave_time(std::size_t first) {
    if (!confirmation_) return;
    Seconds total = closing_time_ + confirmation_time(versions_so_far(), options_.budget);
    for (std::size_t n = first; n < parts_.size(); ++n) total += parts_[n].budget().reserved();
    for (std::size_t n = first; n < parts_.size(); ++n)
      parts_[n].budget().leave(total - parts_[n].budget().reserved());
  }

  /// As Confirmation::versions(), near enough, and without copying any code.
  [[nodiscard]] int versions_so_far() const {
    const auto any_has = [&](Chooser chooser) {
      return std::ranges::any_of(parts_, [&](const PartSearch& part) {
        return &(part.*chooser)() != &part.default_candidate();
      });
    };
    const bool has_earlier =
        confirmation_->keeps_one_kernel() || confirmation_->times() || any_has(&PartSearch::in_use);
    return 1 + (has_earlier ? 1 : 0) + (any_has(&PartSearch::best) ? 1 : 0);
  }

  /// A twenty-fifth of the span, or more for enough rounds of long calls.
  [[nodiscard]] Seconds confirmation_time(int versions, Seconds span) const {
    if (versions == 1) return {};
    return std::max({confirmation_->cost(versions, 0) + std::min(span * 0.04, Seconds(2)),
                     std::min(confirmation_->cost(versions, kGoodRounds), span * 0.2),
                     confirmation_->cost(versions, Confirmation::kFewestRounds)});
  }

  /// Confirms the gains so far each time that the search has doubled in length, so that a kill or
  /// an interruption leaves most of them.
  void checkpoint() {
    if (!confirmation_ || shared_.stop.is_stopped()) return;
    const Seconds cost = confirmation_->cost(3, kGoodRounds);
    const Seconds elapsed = measurer_.now() - options_.start;
    const bool is_due = elapsed >= 2 * last_checkpoint_ &&
                        (elapsed - last_checkpoint_) * kCheckpointShare >= cost &&
                        elapsed < options_.budget * 0.75;
    if (!is_due) return;
    last_checkpoint_ = elapsed;
    const Selection in_use = select(&PartSearch::in_use);
    const Selection best = challenger();
    if (seconds_of(best) >= kFasterRatio * seconds_of(confirmation_->winner().value_or(in_use)))
      return;
    const Seconds duration =
        confirmation_->cost(confirmation_->versions(in_use, best), kGoodRounds);
    if (confirm(in_use, best, duration) && options_.whole->confirmed)
      options_.whole->confirmed(result(true));
    shared_.charged = measurer_.now();
  }

  void confirm_at_last() {
    const Selection in_use = select(&PartSearch::in_use);
    const Selection best = challenger();
    const int versions = confirmation_->versions(in_use, best);
    const Seconds elapsed = measurer_.now() - options_.start;
    const Seconds left = options_.budget - closing_time_ - elapsed;
    const Seconds least = confirmation_->cost(versions, Confirmation::kFewestRounds);
    if (least > std::max(left, Seconds()) + std::max(options_.budget * 0.1, Seconds(1))) {
      why_unconfirmed_ =
          fmt::format("that takes {:.2g} s, which the budget did not leave", least.count());
      return;
    }
    // A search that ended early has left more time than is worth using.
    const Seconds span =
        shared_.stop.is_stopped() ? Seconds(2) : std::min(3 * elapsed, options_.budget);
    confirm(in_use, best, std::min(confirmation_time(versions, span), left));
  }

  bool confirm(const Selection& in_use, const Selection& best, Seconds duration) {
    why_unconfirmed_.clear();
    try {
      confirmation_->run(in_use, best, duration);
      return true;
    } catch (const Failure& failure) {
      if (failure.outcome() != Outcome::unfinished) why_unconfirmed_ = failure.what();
      return false;
    }
  }

  [[nodiscard]] Selection select(Chooser chooser) const {
    Selection selection;
    for (const PartSearch& part : parts_) selection.push_back((part.*chooser)());
    return selection;
  }

  /// The best of each part. One that is in use stays until another has been timed as faster.
  [[nodiscard]] Selection challenger() const {
    Selection selection;
    for (const PartSearch& part : parts_) {
      const bool is_faster = part.best().relative_time < part.in_use().relative_time;
      selection.push_back(is_faster ? part.best() : part.in_use());
    }
    return selection;
  }

  [[nodiscard]] double seconds_of(const Selection& selection) const {
    double seconds = 0;
    for (std::size_t n = 0; n < parts_.size(); ++n) {
      const double relative_time = selection[n].relative_time > 0 ? selection[n].relative_time : 1;
      seconds += inputs_[n].count * parts_[n].progress().default_seconds * relative_time;
    }
    return seconds;
  }

  void report_progress(int number, const Candidate& tried) {
    if (!options_.progress || shared_.stop.is_stopped()) return;
    TuneProgress progress{.elapsed = measurer_.now() - options_.start};
    std::vector<schedules::Directives> schedules;
    for (const PartSearch& part : parts_) {
      const TunePart& own = progress.parts.emplace_back(part.progress());
      progress.trials += own.trials;
      progress.default_seconds += own.count * own.default_seconds;
      progress.best_seconds += own.count * own.best_seconds;
      if (options_.whole) schedules.push_back(part.best().plan.numbered);
    }
    if (std::ranges::count(progress.parts, 0, &TunePart::default_seconds) > 0)
      progress.default_seconds = progress.best_seconds = 0;
    if (options_.whole) {
      schedules[number] = tried.plan.numbered;
      progress.candidate = options_.whole->schedule_of(schedules);
      progress.part = number;
    } else {
      progress.candidate = schedules::schedule_from(tried.plan.named);
      progress.parts.clear();
    }
    shared_.stop.stop_if([&] { return !options_.progress(progress); });
  }

  [[nodiscard]] SearchResult result(bool is_timed) const {
    SearchResult result{.is_confirmed = confirmation_ && confirmation_->winner(),
                        .why_unconfirmed = why_unconfirmed_,
                        .stopped = shared_.stop.is_stopped(),
                        .interruption = shared_.stop.exception()};
    const Selection winners = result.is_confirmed ? *confirmation_->winner()
                              : options_.whole    ? select(&PartSearch::in_use)
                                                  : select(&PartSearch::best);
    Seconds total = {};
    for (const PartSearch& part : parts_) total += part.spent();
    for (std::size_t n = 0; n < parts_.size(); ++n) {
      PartResult& part = result.parts.emplace_back(parts_[n].result(winners[n]));
      part.effort =
          total > Seconds() ? parts_[n].spent() / total : 1 / static_cast<double>(parts_.size());
      result.default_seconds += inputs_[n].count * part.default_seconds;
      result.best_seconds += inputs_[n].count * part.best_seconds;
    }
    if (options_.whole && !is_timed) result.default_seconds = result.best_seconds = 0;
    if (!result.is_confirmed) return result;
    result.keeps_one_kernel = confirmation_->keeps_one_kernel();
    if (confirmation_->times()) scale_to(*confirmation_->times(), result);
    return result;
  }

  std::span<const SearchPart> inputs_;
  Measurer& measurer_;
  const SearchOptions& options_;
  SharedSearch shared_;
  std::deque<PartSearch> parts_;

  /// The rest is for a large program.
  std::string one_kernel_;
  std::optional<Confirmation> confirmation_;
  std::string why_unconfirmed_;
  Seconds last_checkpoint_ = {};
  /// What the caller needs of the budget, after the search.
  Seconds closing_time_ = {};
};

}  // namespace

SearchResult search(std::span<const SearchPart> parts, Measurer& measurer,
                    const SearchOptions& options) {
  return Search(parts, measurer, options).run();
}

}  // namespace kiln::tuner
