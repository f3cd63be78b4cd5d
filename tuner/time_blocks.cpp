#include "tuner/time_blocks.h"

#include <algorithm>
#include <optional>

#include "jit/records.h"
#include "jit/time_blocks.h"
#include "support/timing.h"

namespace kiln::tuner {
namespace {

using Blocks = std::vector<std::int64_t>;

/// The share of the budget that goes to comparing blocks, and the least that one needs: its parts
/// must be compiled and checked before anything is timed.
constexpr double kSurveyShare = 0.5;
constexpr Seconds kShortestSurvey = std::chrono::milliseconds(500);
/// Two searches do not time their winners side by side, so a small gain may be noise.
constexpr double kClearlyFaster = 0.95;

/// The defaults, and then each other option of each loop by itself.
std::vector<Blocks> candidates_of(const jit::TimeBlocks& blocks, Seconds budget) {
  std::vector<Blocks> candidates = {blocks.firsts()};
  std::size_t most = 0;
  for (const Blocks& options : blocks.options) most = std::max(most, options.size());
  for (std::size_t option = 1; option < most; ++option) {
    for (std::size_t loop = 0; loop < blocks.options.size(); ++loop) {
      if (option >= blocks.options[loop].size()) continue;
      candidates.push_back(blocks.firsts());
      candidates.back()[loop] = blocks.options[loop][option];
    }
  }
  const double affordable = std::max(budget * kSurveyShare / kShortestSurvey, 1.0);
  candidates.resize(static_cast<std::size_t>(std::min<double>(affordable, candidates.size())));
  return candidates;
}

class BlockSearch {
 public:
  BlockSearch(const jit::Request& request, const TuneOptions& options,
              const std::function<TuneResult(const TuneOptions&)>& tune_parts)
      : request_(request),
        options_(options),
        tune_parts_(tune_parts),
        blocks_(jit::time_blocks_of(request)) {}

  TuneResult run() && {
    const std::vector<Blocks> candidates = candidates_of(blocks_, options_.budget);
    const bool is_frozen = request_.store && request_.store->frozen();
    if (candidates.size() == 1 || is_frozen || !request_.partial.parts.empty())
      return tune_parts_(options_);
    const Seconds each = options_.budget * kSurveyShare / candidates.size();
    // The winner's search goes on from its survey.
    const Seconds longest = options_.budget * (1 - kSurveyShare);
    const std::optional<cache::Tuning> stored =
        request_.store ? request_.store->find_tuning(jit::tuning_key(request_)) : std::nullopt;
    if (stored && !options_.retune && Seconds(stored->search_seconds) >= options_.budget) {
      TuneResult result = search(jit::chosen_blocks(request_, blocks_), longest, false);
      result.default_seconds = stored->default_seconds;
      return result;
    }

    const Blocks* winner = &candidates.front();
    TuneResult best = search(*winner, each, options_.retune);
    const double default_seconds = best.default_seconds;
    for (const Blocks& candidate : std::span(candidates).subspan(1)) {
      if (is_stopped_ || default_seconds == 0) break;
      TuneResult other = search(candidate, each, options_.retune);
      if (other.best_seconds == 0 || other.best_seconds >= kClearlyFaster * best.best_seconds)
        continue;
      winner = &candidate;
      best = std::move(other);
    }
    if (default_seconds == 0) return best;
    best.default_seconds = default_seconds;
    store(*winner, best, {});
    const int resumed_trials = best.resumed_trials;
    if (!is_stopped_) {
      if (TuneResult longer = search(*winner, longest, false); longer.best_seconds > 0)
        best = std::move(longer);
    }
    best.default_seconds = std::max(default_seconds, best.best_seconds);
    best.from_cache = false;
    best.resumed_trials = resumed_trials;
    best.faults = std::move(faults_);
    store(*winner, best, is_stopped_ ? Seconds() : options_.budget);
    return best;
  }

 private:
  TuneResult search(const Blocks& blocks, Seconds budget, bool retune) {
    schedules::Directives partial{blocks_.other_statements};
    std::ranges::move(jit::statements_of(*request_.problem.program, blocks),
                      std::back_inserter(partial.stages));
    TuneOptions own = options_;
    own.schedule = schedules::schedule_from(std::move(partial));
    own.budget = budget;
    own.retune = retune;
    own.interrupted = [&] { return is_stopped_ |= options_.interrupted && options_.interrupted(); };
    if (options_.progress) {
      own.progress = [&](TuneProgress progress) {
        progress.elapsed = steady_now() - start_;
        return !(is_stopped_ |= !options_.progress(progress));
      };
    }
    TuneResult result = tune_parts_(own);
    faults_.insert(faults_.end(), result.faults.begin(), result.faults.end());
    return result;
  }

  void store(const Blocks& blocks, const TuneResult& found, Seconds searched) const {
    if (!request_.store) return;
    std::vector<schedules::StageDirectives> statements =
        jit::statements_of(*request_.problem.program, blocks);
    for (schedules::StageDirectives& said : statements)
      said.stage.name = said.blocks[0].axis.name = "";
    request_.store->put_tuning({.key = jit::tuning_key(request_),
                                .schedule = schedules::to_text({std::move(statements)}),
                                .best_seconds = found.best_seconds,
                                .default_seconds = found.default_seconds,
                                .trials = found.trials,
                                .search_seconds = searched.count(),
                                .cold = options_.cold_caches,
                                .label = jit::label_of(request_.problem)});
  }

  const jit::Request& request_;
  const TuneOptions& options_;
  const std::function<TuneResult(const TuneOptions&)>& tune_parts_;
  jit::TimeBlocks blocks_;
  Seconds start_ = steady_now();
  bool is_stopped_ = false;
  std::vector<TuneFault> faults_;
};

}  // namespace

TuneResult tune_time_blocks(const jit::Request& request, const TuneOptions& options,
                            const std::function<TuneResult(const TuneOptions&)>& tune_parts) {
  return BlockSearch(request, options, tune_parts).run();
}

}  // namespace kiln::tuner
