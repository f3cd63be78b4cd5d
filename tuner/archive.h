// What a search takes from the cache, and what it leaves there.
#pragma once

#include <optional>
#include <string>

#include "jit/records.h"
#include "tuner/lab/assignment.h"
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

  /// Gives a search its history, holder, hints and rival, and records its trials from then on.
  void brief(SearchOptions& search, const Assignment& assignment, const Likeness& likeness);

  /// `spent` is how much of a budget this run stands for.
  void keep(const SearchResult& found, Seconds spent, const Likeness& likeness) const;

 private:
  [[nodiscard]] std::vector<Choices> hints(const Likeness& likeness) const;
  void share(const SearchResult& found) const;

  const jit::Request& request_;
  const TuneOptions& options_;
  std::vector<cache::Tuning> winners_;
  jit::Selection earlier_;
  /// How long earlier runs have searched for.
  Seconds searched_ = {};
  /// The request without its partial schedule, and what that would use. Nothing if it has none.
  std::optional<std::pair<jit::Request, jit::Selection>> open_;
};

}  // namespace kiln::tuner
