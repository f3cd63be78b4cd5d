// Reductions and scans.
#pragma once

#include "codegen/cuda/emit/thread_tile.h"

namespace kiln::cuda::codegen {

void emit_reduction(ThreadTile& thread);

}  // namespace kiln::cuda::codegen
