// Reductions and scans.
#pragma once

#include "codegen/cuda/emit/thread_tile.h"

namespace kiln::cuda::codegen {

/// `repetitions` is how often the sequential loops round the computation may run it. A product by
/// warpgroups that `may_stay_in_flight` is left in flight if it only adds to sums in registers, and
/// then true is returned.
bool emit_reduction(ThreadTile& thread, double repetitions, bool may_stay_in_flight);

}  // namespace kiln::cuda::codegen
