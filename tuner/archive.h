// What a search takes from the cache, and what it leaves there.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "jit/records.h"
#include "tuner/measure/assignment.h"
#include "tuner/search/likeness.h"
#include "tuner/search/search.h"

namespace kiln::tuner {

/// With the cache off, it has nothing and keeps nothing.
class Archive {
 public:
  /// The request must outlive it.
  Archive(jit::Request& request, const TuneOptions& options);

  /// The result of earlier runs, if they have searched for as long as the options ask. A frozen
  /// cache always has a result, or throws.
  [[nodiscard]] std::optional<TuneResult> finished() const;

  /// Gives a search its history, holder, hints and rival, and from then on records its trials
  /// and its best so far.
  void brief(SearchOptions& search, const Assignment& assignment, const Likeness& likeness);

  /// `spent` is how much of a budget this run stands for. A search that was cut short before it
  /// found anything leaves the earlier result, and returns that.
  TuneResult keep(const SearchResult& found, Seconds spent, const Likeness& likeness);

 private:
  /// The place of one winner in the cache.
  struct Slot {
    cache::TuningKey key;
    /// What this run last saw there, or put there.
    std::optional<cache::Tuning> known = {};

    /// `spent` is how long this run searched for it.
    void offer(const cache::Store& store, cache::Tuning record, Seconds spent);
  };

  static Slot slot_of(const jit::Request& request, const std::vector<cache::Tuning>& winners);
  [[nodiscard]] TuneResult earlier_result() const;
  [[nodiscard]] std::vector<Choices> hints(const std::vector<cache::Tuning>& relatives,
                                           const Likeness& likeness) const;
  void store_trials();
  void store_best_so_far(const SearchResult& found);
  void store_winner(const SearchResult& found, Seconds spent, const Likeness& likeness);
  void share(const SearchResult& found);

  const jit::Request& request_;
  const TuneOptions& options_;
  std::vector<cache::Tuning> winners_;
  jit::Selection earlier_;
  Slot slot_;
  bool has_improved_ = false;
  /// The trials that the cache has not taken yet, and what they were timed under.
  std::deque<cache::Trial> unstored_;
  std::string conditions_;
  /// How long earlier runs have searched for.
  Seconds searched_ = {};

  /// The request without its partial schedule, and what that would use. Nothing if it has none.
  struct Open {
    jit::Request request;
    jit::Selection selection;
    Slot slot;
  };
  std::optional<Open> open_;
};

}  // namespace kiln::tuner
