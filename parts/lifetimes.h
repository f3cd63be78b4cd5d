// When each tensor is computed and when it is last read, along the steps and through their loops.
#pragma once

#include <span>
#include <vector>

#include "parts/clusters.h"

namespace kiln::parts {

/// Times count the steps, and the starts and ends of loops, in order. Each list has an entry for
/// every tensor.
struct Lifetimes {
  /// The clusters are in the order in which they run.
  Lifetimes(const Dataflow& flow, std::span<const Cluster> clusters);

  /// The step that computes it, or -1.
  std::vector<int> step_of;
  /// That of its step, of its loop's start if it is `carried`, or of its loop's end if it is
  /// `last`.
  std::vector<int> time_of;
  /// What a loop reads from outside is needed until the loop's end. An initial value is read at its
  /// start, and a `next` or an `until` at its end.
  std::vector<int> last_use;
};

}  // namespace kiln::parts
