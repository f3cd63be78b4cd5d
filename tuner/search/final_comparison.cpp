#include "tuner/search/final_comparison.h"

#include <algorithm>
#include <utility>

namespace kiln::tuner {
namespace {

/// The default, the incumbent, the previous winner, and then the best runners-up, for a total of
/// `most` beside the default.
std::vector<Candidate*> finalists_of(Shortlist& shortlist, std::size_t most) {
  std::vector<Candidate*> finalists;
  const auto add = [&](Candidate& candidate) {
    const auto same = [&](const Candidate* other) { return other->object == candidate.object; };
    if (std::ranges::none_of(finalists, same)) finalists.push_back(&candidate);
  };
  add(shortlist.default_candidate);
  add(shortlist.incumbent);
  if (shortlist.previous_winner) add(*shortlist.previous_winner);
  std::ranges::stable_sort(shortlist.runners_up, {}, &Candidate::relative_time);
  for (Candidate& runner_up : shortlist.runners_up) {
    if (finalists.size() <= most) add(runner_up);
  }
  return finalists;
}

class FinalComparison {
 public:
  FinalComparison(int part, Shortlist& shortlist, Measurer& measurer, const TimeBudget& budget,
                  const StopSignal& stop, TrialLog& log)
      : part_(part),
        shortlist_(shortlist),
        measurer_(measurer),
        budget_(budget),
        stop_(stop),
        log_(log) {}

  const Candidate& winner() {
    std::vector<Candidate*> finalists = finalists_of(shortlist_, budget_.finalists());
    // A failure does not say which finalist caused it. So retry with only the verified ones: first
    // with the previous winner, and then without.
    const Candidate* previous_winner =
        shortlist_.previous_winner ? &*shortlist_.previous_winner : nullptr;
    while (!time_finalists(finalists)) {
      const auto is_unverified = [&](const Candidate* one) {
        return !one->verified && one != previous_winner;
      };
      const bool had_baseline = std::exchange(shortlist_.baseline, std::nullopt).has_value();
      if (std::erase_if(finalists, is_unverified) > 0 || had_baseline) continue;
      previous_winner = nullptr;
      if (std::erase_if(finalists, is_unverified) > 0) {
        if (!out_of_memory_) shortlist_.previous_winner.reset();
        continue;
      }
      // If they only lack the memory to be loaded together, the incumbent's earlier comparisons
      // stand.
      return out_of_memory_ && shortlist_.incumbent.relative_time < kFasterRatio
                 ? shortlist_.incumbent
                 : shortlist_.default_candidate;
    }
    std::ranges::stable_sort(finalists, {}, &Candidate::relative_time);
    for (Candidate* finalist : finalists) {
      if (finalist->relative_time >= kFasterRatio) break;
      if (is_correct(*finalist)) return *finalist;
      if (finalist == previous_winner) shortlist_.previous_winner.reset();
    }
    return shortlist_.default_candidate;
  }

 private:
  /// Updates their relative times. Returns false if any of them failed.
  bool time_finalists(std::vector<Candidate*> finalists) {
    if (shortlist_.baseline) finalists.push_back(&*shortlist_.baseline);
    if (finalists.size() == 1) return true;
    std::vector<std::string_view> objects;
    double round_cost = 0;
    for (const Candidate* finalist : finalists) {
      objects.emplace_back(finalist->object);
      round_cost += finalist->relative_time > 0 ? finalist->relative_time : 1;
    }
    const InterleaveOptions options = budget_.final_options(round_cost, stop_.is_stopped());
    const Seconds hang_timeout = budget_.comparison_timeouts().hang * std::ssize(objects);
    try {
      const std::vector<double> seconds = measurer_.time_interleaved(
          part_, objects, options, {.hang = hang_timeout + options.duration});
      shortlist_.default_seconds = seconds.at(0);
      for (std::size_t i = 0; i < finalists.size(); ++i)
        finalists[i]->relative_time = seconds.at(i) / seconds[0];
      // It is timed only once if it is the incumbent too.
      std::optional<Candidate>& previous = shortlist_.previous_winner;
      for (const Candidate* finalist : finalists) {
        if (previous && previous->object == finalist->object)
          previous->relative_time = finalist->relative_time;
      }
      return true;
    } catch (const Failure& failure) {
      if (failure.outcome() == Outcome::unfinished) throw;
      out_of_memory_ = failure.outcome() == cache::Outcome::skipped;
      log_.add_failure(
          finalists.back()->plan,
          {failure.outcome(),
           fmt::format("in the final comparison, it or another failed: {}", failure.what())});
      return false;
    }
  }

  bool is_correct(const Candidate& candidate) {
    try {
      return candidate.verified || measurer_.verify(part_, candidate.object,
                                                    {.hang = budget_.comparison_timeouts().hang});
    } catch (const Failure& failure) {
      if (failure.outcome() == Outcome::unfinished) throw;
      Candidate failed = candidate;
      failed.relative_time = 0;
      log_.add_trial(failed, {failure.outcome(), 0, failure.what()});
      return false;
    }
  }

  int part_;
  Shortlist& shortlist_;
  Measurer& measurer_;
  const TimeBudget& budget_;
  const StopSignal& stop_;
  TrialLog& log_;
  bool out_of_memory_ = false;
};

}  // namespace

const Candidate* run_final_comparison(int part, Shortlist& shortlist, Measurer& measurer,
                                      const TimeBudget& budget, const StopSignal& stop,
                                      TrialLog& log) {
  try {
    return &FinalComparison(part, shortlist, measurer, budget, stop, log).winner();
  } catch (const Failure&) {
    // The final comparison has no budget timeout, so only an interruption leaves it unfinished.
    return nullptr;
  }
}

}  // namespace kiln::tuner
