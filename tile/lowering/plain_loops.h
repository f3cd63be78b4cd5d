// The parts of computations that no schedule describes, such as copies and merges.
#pragma once

#include "tile/lowering/storage.h"

namespace kiln::lowering {

std::vector<Expr> indices_from(int first, int count);

/// The first `rank` axes are free, with vectors along the last of them, and the rest are reduced.
tile::Compute plain_loops(std::string name, const Box& box, int rank, int lanes, int depth);

// The tile IR has no branches: work that only some calls need gets a range that is empty in the
// others. A gate is an i64 that is 1 or 0, and stays arithmetic on sizes if its operands are.

/// The product of some extents, or 2^31 if that is less.
Expr capped_product(std::span<const Expr> extents);
/// The gate that is 1 where a > b.
Expr exceeds(const Expr& a, const Expr& b);
/// `extent` where the gate is 1, and else 0.
Expr gated(const Expr& gate, const Expr& extent);

}  // namespace kiln::lowering
