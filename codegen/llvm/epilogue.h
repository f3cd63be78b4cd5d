// What becomes of a register tile once its reduction has run through a block.
#pragma once

#include "codegen/llvm/lanes.h"
#include "codegen/llvm/tile_walk.h"

namespace kiln::cpu {

/// Asks for the lines that the tile will write, if its `steps` take long enough to hide the wait.
void prefetch_results(Evaluator& evaluator, TileWalk& walk, std::span<const Point> points,
                      double steps);

/// Adds the earlier blocks to `results`, one for each point of `free_axes`. Then saves them for the
/// next block, or computes and stores the final values.
void emit_epilogue(Builder& builder, Evaluator& evaluator, TileWalk& walk,
                   std::span<const int> free_axes, std::vector<State> results);

}  // namespace kiln::cpu
