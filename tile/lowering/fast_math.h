// The rewrites that CompileOptions::fast_math allows.
#pragma once

#include "graph/graph.h"

namespace kiln::lowering {

/// Multiplies by the reciprocal of a divisor that many elements share, and fuses multiplications
/// with additions.
void apply_fast_math(graph::Stage& stage);

}  // namespace kiln::lowering
