// Reductions and scans.
#pragma once

#include "codegen/cuda/emit/thread_tile.h"

namespace kiln::cuda::codegen {

void emit_reduction(ThreadTile& thread);

/// Starts a product on warpgroups. `around` must wait for it, and then call what stores it.
void emit_product_around(ThreadTile& thread,
                         const std::function<void(const Code::Body& finish)>& around);

}  // namespace kiln::cuda::codegen
