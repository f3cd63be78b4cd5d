// The time budget of a search: how it is shared between trials and the final comparison, going by
// what each step has cost so far.
#pragma once

#include <cstddef>

#include "tuner/measure/measurer.h"

namespace kiln::tuner {

/// Its times are by the measurer's clock.
class TimeBudget {
 public:
  /// Each part of a program has its own, with a `share` of the time for final comparisons.
  TimeBudget(Measurer& measurer, Seconds start, Seconds budget, double share)
      : measurer_(measurer), start_(start), budget_(budget), share_(share) {}

  /// Set the first estimates, from what the default took: to compile, in Measurer::prepare(), and
  /// for one timing sample.
  void calibrate_compiles(Seconds compile_time) { compile_time_ = compile_time; }
  void calibrate_runs(Seconds prepare_time, Seconds sample_time);
  [[nodiscard]] Seconds compile_time() const { return compile_time_; }
  void record_comparison(Seconds time, Seconds verify_time);

  /// Sets time aside for a final comparison, in which the incumbent takes this multiple of the
  /// default's time.
  void reserve_final(double relative_time) { final_relative_time_ = relative_time; }
  [[nodiscard]] Seconds reserved() const;

  /// Keeps this much of the budget for others, after its own final comparison.
  void leave(Seconds time) { left_to_others_ = time; }

  [[nodiscard]] Seconds elapsed() const { return measurer_.now() - start_; }

  /// Whether another trial would mostly fit.
  [[nodiscard]] bool has_time() const { return time_left() > comparison_time_ / 2; }

  /// Whether a comparison that the budget cut short was slow in itself, and did not just start
  /// late.
  [[nodiscard]] bool is_slow(Seconds time) const { return time > 4 * comparison_time_; }

  /// For the default, which gets some seconds for each step however short the budget is.
  [[nodiscard]] Timeouts default_compile_timeouts() const;
  [[nodiscard]] Timeouts default_run_timeouts() const;

  [[nodiscard]] Timeouts compile_timeouts() const;
  [[nodiscard]] Timeouts comparison_timeouts() const;

  /// How many candidates the final comparison has time for, beside the default.
  [[nodiscard]] std::size_t finalists() const;
  /// For a final comparison, each round of which takes as long as `round_cost` calls of the
  /// default.
  [[nodiscard]] InterleaveOptions final_options(double round_cost, bool hurried) const;

 private:
  [[nodiscard]] Seconds final_time(Seconds span) const;
  [[nodiscard]] Seconds time_left() const;

  Measurer& measurer_;
  Seconds start_;
  Seconds budget_;
  double share_;
  Seconds left_to_others_ = {};
  Seconds compile_time_ = {};
  Seconds prepare_time_ = {};
  Seconds sample_time_ = {};
  /// Running estimates.
  Seconds comparison_time_ = {};
  Seconds verify_time_ = {};
  /// 0 while there is nothing to compare with the default.
  double final_relative_time_ = 0;
};

}  // namespace kiln::tuner
