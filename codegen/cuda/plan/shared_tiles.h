// Bringing what many threads of a block read into shared memory, once.
#pragma once

#include "codegen/cuda/plan/kernel.h"
#include "targets/machine.h"

namespace kiln::cuda::codegen {

/// A shared tile holds the box of a tensor that one computation reads in one block: a stencil's
/// tile with its halo, or a vector that all of the block's rows use. Each box that is small, and
/// would be requested several times over, is first copied to a new local buffer of the module.
///
/// Also fixes the kernel's threads, so that copies make do with those that the real work wants.
Kernel add_shared_tiles(tile::Module& module, Kernel kernel, const targets::Gpu& gpu);

}  // namespace kiln::cuda::codegen
