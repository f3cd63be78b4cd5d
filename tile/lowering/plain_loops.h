// The parts of computations that no schedule describes, such as copies and merges.
#pragma once

#include "tile/lowering/storage.h"

namespace kiln::lowering {

std::vector<Expr> indices_from(int first, int count);

/// The first `rank` axes are free, with vectors along the last of them, and the rest are reduced.
tile::Compute plain_loops(std::string name, const Box& box, int rank, int lanes, int depth);

}  // namespace kiln::lowering
