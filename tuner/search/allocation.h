// Sharing a search's time among the parts of a large program.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace kiln::tuner {

/// What is known of a part so far.
struct Prospect {
  /// What all its steps take with the best schedule so far, and with the default.
  double best_seconds = 0;
  double default_seconds = 0;
  /// As in SearchPart, for all its steps.
  double roofline_cost = 1;
  /// The knobs of its best schedule, and the trials since that was found.
  int knobs = 0;
  int fruitless_trials = 0;
  /// The seconds that it has had, in earlier runs too, with those promised to its candidates.
  double effort = 0;
};

/// The parts' numbers, from the one that most deserves the next trial. Always taking the first
/// keeps each part's effort in proportion to the time that it stands to gain.
std::vector<std::size_t> by_priority(std::span<const Prospect> parts);

}  // namespace kiln::tuner
