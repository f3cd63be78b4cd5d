// A rough price for a loop nest, given the layouts of what it reads and writes.
#pragma once

#include "parts/nests.h"
#include "parts/permute.h"

namespace kiln::parts {

/// In cycles, with vectors of `lanes` elements along whichever index suits the layouts best.
/// `orders` has an entry for each tensor.
double cycles_of(const Nest& nest, const ir::Program& program, const Nests& nests,
                 const std::vector<DimensionOrder>& orders, double lanes);

/// Whether the coordinate is that of a window: a free index plus a reduced one that is no longer.
bool slides(const ir::Expr& coordinate, const Nest& nest, const Nests& nests, int free_index);

}  // namespace kiln::parts
