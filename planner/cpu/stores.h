// Whether results are written through the caches or past them.
#pragma once

#include "planner/group.h"

namespace kiln::planner::cpu {

/// An ordinary store first reads the line that it replaces. For results too large to stay in a
/// cache, that is a third of a copy's traffic.
std::optional<bool> choose_past_cache(const Group& group, DecisionLog& log);

}  // namespace kiln::planner::cpu
