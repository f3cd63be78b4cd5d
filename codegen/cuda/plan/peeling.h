// Taking the first and the last block's work out of a reduction's loops.
#pragma once

#include "tile/ir.h"

namespace kiln::cuda::codegen {

/// Where a reduction goes on from block to block over the same points, sets its state before the
/// loops, so that every block resumes. If nothing in the loops needs its results, they are stored
/// after them, from a state in a new local buffer.
void peel_reductions(tile::Module& module, tile::Block& block, const ir::Facts& facts);

}  // namespace kiln::cuda::codegen
