// Confirming the parts' winners on the whole program. Each has won alone, and may yet slow down the
// steps round it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/measure/measurer.h"
#include "tuner/search/candidate.h"

namespace kiln::tuner {

/// A compiled candidate for each part.
using Selection = std::vector<Candidate>;

class Confirmation {
 public:
  /// `one_kernel` is the code that compile() would use, if that is not by parts. `prepare_time` is
  /// what Measurer::prepare_whole() took, and `default_seconds` is an estimate.
  Confirmation(Measurer& measurer, Selection defaults, std::string one_kernel, Seconds prepare_time,
               double default_seconds);

  /// What it takes to time this many versions of the whole for this many rounds.
  [[nodiscard]] Seconds cost(int versions, int rounds) const;

  /// How many versions run() would time. With one, it has nothing to compare.
  [[nodiscard]] int versions(const Selection& in_use, const Selection& challenger) const;

  /// Times the defaults, what is in use and the challenger side by side, for about `duration` in
  /// all, and makes the fastest the winner. What is in use wins a tie. After the first time, that
  /// is the last winner, and not `in_use`. Throws Failure, and then changes nothing.
  void run(const Selection& in_use, const Selection& challenger, Seconds duration);

  /// Nothing before the first run. While `one_kernel` wins, it is the defaults.
  [[nodiscard]] const std::optional<Selection>& winner() const { return winner_; }
  [[nodiscard]] bool keeps_one_kernel() const { return !one_kernel_.empty(); }
  /// Of the whole, as last timed. Nothing if it never was.
  struct Times {
    double default_seconds = 0;
    double best_seconds = 0;
  };
  [[nodiscard]] const std::optional<Times>& times() const { return times_; }

  static constexpr int kFewestRounds = 3;

 private:
  /// The defaults, what is in use, and the challenger.
  [[nodiscard]] std::vector<WholeCode> contenders(const Selection& in_use,
                                                  const Selection& challenger) const;

  Measurer& measurer_;
  Selection defaults_;
  std::string one_kernel_;
  Seconds bind_time_;
  Seconds sample_time_;
  std::optional<Selection> winner_;
  std::optional<Times> times_;
};

}  // namespace kiln::tuner
