// The tuning database: the tuner's view of the cache. It gives a search the trials and winners of
// earlier runs, and stores this run's.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "cache/offers.h"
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

  /// Whether the cache had a winner for these very sizes, and how long that was searched for, as
  /// far as the options let it count.
  [[nodiscard]] bool is_tuned() const { return earlier_.origin == ScheduleOrigin::tuned; }
  [[nodiscard]] Seconds searched() const { return searched_; }
  /// Whether compile() would have used any winner, perhaps that of other sizes.
  [[nodiscard]] bool has_earlier_winner() const { return earlier_.record.has_value(); }
  /// Throws if the cache is strict, and had none.
  void check_strictness() const;

  /// The plan that compile() would have used before this run. It has figures if is_tuned().
  [[nodiscard]] PartResult earlier_result() const;

  /// Fills in a search's history, previous winner, hints and baseline, and sets its callbacks to
  /// store each trial and, for a small program, the best so far. `part` is its place in the task.
  /// `stage_hashes` must last until commit().
  void attach(SearchPart& search, const Task& task, int part, const StageHashes& stage_hashes);

  /// False for a search that was cut short before it found anything, which leaves the earlier
  /// result.
  [[nodiscard]] bool is_new_result(const PartResult& found) const;

  struct Winner {
    Database& database;
    const PartResult& found;
    /// The search time to credit it with.
    Seconds spent;
  };
  /// Stores the winners of one search, all or none, and then their code.
  static void commit(std::span<const Winner> winners);

  /// Stores the earlier winner again, with the times and the credit of a search that it has
  /// outlasted.
  void renew(double default_seconds, double best_seconds, Seconds spent);

 private:
  /// The row of the cache that holds one winner.
  struct Slot {
    cache::TuningKey key;
    /// What this run last read from it, or wrote to it.
    std::optional<cache::Tuning> known = {};

    /// Stores `record` unless a longer search has taken the row. `spent` is this run's search time.
    void offer(const cache::Store& store, cache::Tuning record, Seconds spent);
    /// The same, for the caller to store.
    [[nodiscard]] cache::Offer offer_of(cache::Tuning record, Seconds spent) const;
  };

  static Slot slot_of(const jit::Request& request, const std::vector<cache::Tuning>& winners);
  [[nodiscard]] std::vector<Choices> hints(const std::vector<cache::Tuning>& related,
                                           const StageHashes& stage_hashes) const;
  void store_trials();
  void store_best_so_far(const PartResult& found);
  void store_beside_winner(const PartResult& found);
  void store_unconstrained(const PartResult& found);

  const jit::Request& request_;
  const TuneOptions& options_;
  std::vector<cache::Tuning> winners_;
  jit::Selection earlier_;
  Slot slot_;
  const StageHashes* stage_hashes_ = nullptr;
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
