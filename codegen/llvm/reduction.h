// One register tile of a reduction or a scan: its accumulators, its loops and its epilogue.
#pragma once

#include "codegen/llvm/tile_walk.h"

namespace kiln::cpu {

/// The walk stands on a tile of the free axes.
void emit_reduction(Builder& builder, Evaluator& evaluator, TileWalk& walk);

}  // namespace kiln::cpu
