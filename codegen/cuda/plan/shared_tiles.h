// Bringing what many threads of a block read into shared memory, once.
#pragma once

#include "codegen/cuda/plan/plan.h"

namespace kiln::cuda::codegen {

/// A window is the box of a tensor that one computation reads in one block: a stencil's tile with
/// its halo, or a vector that all of the block's rows use. Each that is small, and would be
/// requested several times over, is first copied to a new local buffer.
///
/// `plan` is one for the kernel as it stands, and is of no use afterwards.
void add_shared_tiles(tile::Module& module, Kernel& kernel, const Plan& plan);

}  // namespace kiln::cuda::codegen
