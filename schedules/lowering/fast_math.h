// The rewrites that CompileOptions::fast_math allows.
#pragma once

#include "schedules/graph/graph.h"

namespace kiln::schedules {

/// Multiplies by the reciprocal of a divisor that many elements share, and fuses multiplications
/// with additions.
void apply_fast_math(Stage& stage);

}  // namespace kiln::schedules
