// The tuning database: the tuner's view of the cache. It gives a search the trials and winners of
// earlier runs, and stores this run's.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "jit/records.h"
#include "tuner/measure/task.h"
#include "tuner/search/search.h"
#include "tuner/stage_hashes.h"

namespace kiln::tuner {

/// Serves one call of tune(). With the cache off, it has nothing and stores nothing.
class Database {
 public:
  /// The request must outlive it.
  Database(jit::Request& request, const TuneOptions& options);

  /// The stored result, if earlier runs have searched for as long as the options ask. A frozen
  /// cache always has a result, or throws.
  [[nodiscard]] std::optional<TuneResult> cached_result() const;

  /// Fills in a search's history, previous winner, hints and baseline, and sets its callbacks to
  /// store each trial and the best so far.
  void attach(SearchOptions& search, const Task& task, const StageHashes& stage_hashes);

  /// Stores the search's winner, and returns it. `spent` is the search time to credit it with. A
  /// search that was cut short before it found anything leaves the earlier result, and returns
  /// that.
  TuneResult commit(const SearchResult& found, Seconds spent, const StageHashes& stage_hashes);

 private:
  /// The row of the cache that holds one winner.
  struct Slot {
    cache::TuningKey key;
    /// What this run last read from it, or wrote to it.
    std::optional<cache::Tuning> known = {};

    /// Stores `record` unless a longer search has taken the row. `spent` is this run's search time.
    void offer(const cache::Store& store, cache::Tuning record, Seconds spent);
  };

  static Slot slot_of(const jit::Request& request, const std::vector<cache::Tuning>& winners);
  [[nodiscard]] TuneResult earlier_result() const;
  [[nodiscard]] std::vector<Choices> hints(const std::vector<cache::Tuning>& related,
                                           const StageHashes& stage_hashes) const;
  void store_trials();
  void store_best_so_far(const SearchResult& found);
  void store_winner(const SearchResult& found, Seconds spent, const StageHashes& stage_hashes);
  void store_unconstrained(const SearchResult& found);

  const jit::Request& request_;
  const TuneOptions& options_;
  std::vector<cache::Tuning> winners_;
  jit::Selection earlier_;
  Slot slot_;
  bool has_improved_ = false;
  /// The trials that wait to be stored, as when the cache is locked, and their conditions_of().
  std::deque<cache::Trial> unstored_;
  std::string conditions_;
  /// How long earlier runs have searched for.
  Seconds searched_ = {};

  /// The request without its partial schedule, and the plan that this would use. A request that has
  /// no partial schedule has none.
  struct Unconstrained {
    jit::Request request;
    jit::Selection selection;
    Slot slot;
  };
  std::optional<Unconstrained> unconstrained_;
};

}  // namespace kiln::tuner
