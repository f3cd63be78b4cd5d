// The end of a search: the best few, timed side by side with the default.
#pragma once

#include <optional>
#include <vector>

#include "tuner/search/candidate.h"
#include "tuner/search/journal.h"
#include "tuner/search/timetable.h"

namespace kiln::tuner {

/// All are compiled.
struct Field {
  /// The default, and the seconds of its call.
  Candidate standard;
  double default_seconds = 0;
  /// The best so far, which is verified. It may be the default.
  Candidate leader;
  /// Those that once led, or came close.
  std::vector<Candidate> contenders;
  /// As in SearchOptions.
  std::optional<Candidate> holder;
  std::optional<Candidate> rival;
};

/// Returns the fastest one whose answer is right, if that beats the default, and else the default.
/// Null if it was interrupted.
const Candidate* hold_final(Field& field, Lab& lab, const Timetable& timetable, Journal& journal);

}  // namespace kiln::tuner
