// One pass of a product on tensor cores, with `mma.sync`.
#pragma once

#include "codegen/cuda/emit/fragments.h"

namespace kiln::cuda::codegen {

/// Adds the pass's terms to `sums`, which has one variable for each of the thread's `points`.
void emit_tensor_steps(ThreadTile& thread, std::span<const Point> points,
                       std::span<const Variable> sums, Elements elements);

}  // namespace kiln::cuda::codegen
