#include "tuner/search/timetable.h"

#include <algorithm>

namespace kiln::tuner {
namespace {

using namespace std::chrono_literals;

constexpr double kMostFinalists = 6;
/// Of the budget, for ending the workers and storing the winner.
constexpr double kClosing = 0.01;

}  // namespace

void Timetable::set_scale(Seconds compiling, Seconds adopting, Seconds turn) {
  compiling_ = compiling;
  adopting_ = adopting;
  turn_ = turn;
  bout_ = turn > kLongCall ? turn : 4 * turn;
  checking_ = adopting / 4;
}

void Timetable::note_bout(Seconds time, Seconds checking) {
  // One hang must not count for much.
  bout_ += (std::min(time - checking, 4 * bout_) - bout_) / 4;
  if (checking > 0s) checking_ = checking;
}

Limit Timetable::default_compile_limit() const {
  return {.left = std::max<Seconds>(time_left(), 20s)};
}

Limit Timetable::default_run_limit() const { return {.left = std::max<Seconds>(time_left(), 5s)}; }

// Both patiences are far beyond what a merely bad schedule takes, even on a busy machine, and yet
// leave most of a usual budget after a hang.
Limit Timetable::compile_limit() const { return {4s + (25 * compiling_), time_left()}; }

// A bout that is cut short costs a new worker, so it may run a little over.
Limit Timetable::bout_limit() const {
  return {2s + (2 * adopting_) + (100 * turn_),
          std::max(time_left(), Seconds()) + std::max(2 * bout_, budget_ * 0.05)};
}

std::size_t Timetable::finalists() const {
  const Seconds each = std::max(8 * turn_ * final_pace_, bout_);
  return static_cast<std::size_t>(std::clamp(final_time(budget_) / each - 1, 1.0, kMostFinalists));
}

RaceOptions Timetable::final_race(double paces, bool hurried) const {
  // A search that ended early has left more time than its final can use.
  const Seconds wanted = final_time(hurried ? 2s : std::clamp<Seconds>(3 * elapsed(), 0s, budget_));
  const Seconds left = (budget_ * (1 - kClosing)) - elapsed() - checking_;
  const Seconds time = std::clamp(left, Seconds(), wanted);
  const Seconds round = turn_ * paces;
  // The last round starts within the duration, and ends after it.
  return {.duration = time - round, .rounds = static_cast<int>(std::clamp(time / round, 1.0, 3.0))};
}

// A tenth, or more for a few rounds of long calls.
Seconds Timetable::final_time(Seconds span) const {
  return std::max(std::min<Seconds>(span * 0.1, 3s),
                  std::min(3 * turn_ * (1 + final_pace_), span * 0.3));
}

Seconds Timetable::time_left() const {
  const Seconds for_final = final_pace_ > 0 ? final_time(budget_) + checking_ : Seconds();
  return (budget_ * (1 - kClosing)) - elapsed() - for_final;
}

}  // namespace kiln::tuner
