// Reductions and scans.
#pragma once

#include "codegen/cuda/share.h"

namespace kiln::cuda::codegen {

/// `repetitions` is how often the sequential loops round the computation may run it. A product by
/// warpgroups that `may_linger` is left in flight if it only adds to sums in registers, and then
/// true is returned.
bool emit_reduction(Share& share, double repetitions, bool may_linger);

}  // namespace kiln::cuda::codegen
