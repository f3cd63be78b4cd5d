// The part of a reduced axis that a mask leaves, outside which every term changes nothing.
#pragma once

#include "schedules/graph/graph.h"

namespace kiln::schedules {

/// The range lies within the axis and is in terms of the stage's free axes. It may read tensors,
/// but only safely, and only those that `is_available` accepts. The mask stays in the terms, so any
/// wider range is right too.
ir::Range unmasked_range(const Graph& graph, int number, int axis,
                         const std::function<bool(int tensor)>& is_available);

}  // namespace kiln::schedules
