// Whether results are written through the caches or past them.
#pragma once

#include "planner/planning.h"

namespace kiln::planner {

/// Results that are mostly too large for the shared cache to keep.
inline constexpr double kHugeBytes = 12 << 20;

/// An ordinary store first reads the line that it replaces. For results too large to stay in a
/// cache, that is a third of a copy's traffic.
void route_results(Planning& planning);

}  // namespace kiln::planner
