// How a search's budget is shared between trials and the final, by what each step has cost so far.
#pragma once

#include <cstddef>

#include "tuner/measure/lab.h"

namespace kiln::tuner {

/// Its times are by the lab's clock. A `pace` is a call's time over the default's.
class Timetable {
 public:
  Timetable(Lab& lab, Seconds start, Seconds budget) : lab_(lab), start_(start), budget_(budget) {}

  /// What the default took: to compile, to make the data and check it, and for a turn in a race.
  void set_scale(Seconds compiling, Seconds adopting, Seconds turn);
  void note_bout(Seconds time, Seconds checking);

  /// From now on, time is set aside for a final in which the best has this pace.
  void expect_final(double pace) { final_pace_ = pace; }

  [[nodiscard]] Seconds elapsed() const { return lab_.now() - start_; }

  /// Whether another trial would mostly fit.
  [[nodiscard]] bool has_time() const { return time_left() > bout_ / 2; }

  /// Whether a bout that the budget cut short was slow in itself, and not just late.
  [[nodiscard]] bool is_slow(Seconds time) const { return time > 4 * bout_; }

  /// For the default, which gets some seconds for each step however short the budget is.
  [[nodiscard]] Limit default_compile_limit() const;
  [[nodiscard]] Limit default_run_limit() const;

  [[nodiscard]] Limit compile_limit() const;
  [[nodiscard]] Limit bout_limit() const;

  /// How many the final has time for, the default aside.
  [[nodiscard]] std::size_t finalists() const;
  /// For a round that takes as long as `paces` calls of the default.
  [[nodiscard]] RaceOptions final_race(double paces, bool hurried) const;

 private:
  [[nodiscard]] Seconds final_time(Seconds span) const;
  [[nodiscard]] Seconds time_left() const;

  Lab& lab_;
  Seconds start_;
  Seconds budget_;
  Seconds compiling_ = {};
  Seconds adopting_ = {};
  Seconds turn_ = {};
  /// Running estimates.
  Seconds bout_ = {};
  Seconds checking_ = {};
  /// 0 while the default has no challenger.
  double final_pace_ = 0;
};

}  // namespace kiln::tuner
