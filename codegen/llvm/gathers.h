// Rows that a loop picks by loaded indices, which no hardware prefetcher can foresee.
#pragma once

#include "codegen/llvm/tile_walk.h"

namespace kiln::cpu {

struct Line {
  int buffer;
  Expr offset;
};

/// The cache lines of large buffers that `roots` will gather some trips of loop `counter` from now.
/// Near the loop's end they are those of the indices that follow in memory. Any may be outside.
std::vector<Line> lines_gathered_later(const TileWalk& walk, std::span<const Expr> roots,
                                       int counter);

}  // namespace kiln::cpu
