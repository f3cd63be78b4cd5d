// A guarded product on tensor cores, which take no guard. See graph/guarded_products.h.
#pragma once

#include "codegen/cuda/emit/thread_tile.h"

namespace kiln::cuda::codegen {

/// One pass of the product. If both factors are finite all over the block, the guard changes
/// nothing, and `unguarded` runs. Otherwise each thread adds its terms to `sums` one by one.
void emit_guarded_steps(ThreadTile& thread, std::span<const Point> points,
                        std::span<const Variable> sums, const Code::Body& unguarded);

}  // namespace kiln::cuda::codegen
