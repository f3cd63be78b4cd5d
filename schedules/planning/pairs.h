// Sums of products of small integers, taken two terms at a time.
#pragma once

#include "schedules/planning/layout.h"

namespace kiln::schedules {

/// Halves the last reduced axis of each such sum, where the machine gains by it. Its term becomes
/// the `dot` of two `pair`s, which are then operands like any others, to be packed and shared.
void pair_terms(Layout& layout);

}  // namespace kiln::schedules
