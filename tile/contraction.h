// Computations that run on a matrix instruction: their factors, and the rules that a back end may
// rely on.
//
// With any instruction:
//  - the reduction is one sum of products, whose types and packing are the instruction's;
//  - the column axis is the vector axis, the row axis is another free one, and the inner axis is
//    the innermost reduced one;
//  - the left factor does not move with the columns, nor the right one with the rows;
//  - the register tile is within the instruction's limits. For `wgmma`, so is each warp's part of
//    it within those of `mma`.
//
// With `amx`, which loads whole registers from memory, also:
//  - a vector is one row of a register, no other axis has a tile, and no other is unrolled;
//  - both factors are loads without a predicate. The left one has its terms next to one another,
//    and its rows evenly spaced.
#pragma once

#include "tile/ir.h"

namespace kiln::tile {

/// As the instruction takes them: in its order, and in its narrow types.
struct Factors {
  Expr left;
  Expr right;
};

/// For a computation that has a `contraction`.
Factors factors_of(const Compute& compute);

/// Throws an internal error if the computation has a `contraction` and breaks a rule above.
void verify_contraction(const Compute& compute);

}  // namespace kiln::tile
