// Reductions and scans.
#pragma once

#include "jit/cuda/codegen/share.h"

namespace kiln::cuda::codegen {

/// `repetitions` is how often the sequential loops round the computation may run it.
void emit_fold(Share& share, double repetitions);

}  // namespace kiln::cuda::codegen
