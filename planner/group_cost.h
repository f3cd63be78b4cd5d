// The time that a group takes, by a model of work, recomputation, traffic and threads.
#pragma once

#include "planner/footprint.h"
#include "planner/planning.h"

namespace kiln::planner {

struct Blocking {
  /// One for each of the root's axes.
  Widths block;
  /// Infinite if the group cannot be blocked as the schedule asks.
  double cycles;
};

/// The root's outermost blocks with the least time, among those that its wish allows.
Blocking best_blocking(const Planning& planning, const Footprints& group);

/// Whether different blocks of this axis may run at the same time.
bool is_parallelisable(const Stage& stage, int axis);

/// Whether a block of the root's axis changes what runs in the group, or who runs it.
bool is_blockable(const ScheduledGraph& scheduled, const Footprints& group, int axis);

}  // namespace kiln::planner
