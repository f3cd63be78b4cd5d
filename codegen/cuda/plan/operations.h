// Choosing the GPU's cheapest form of an operation, among those that the language allows.
#pragma once

#include "tile/ir.h"

namespace kiln::cuda::codegen {

/// The `value` of a float `max` or `min` that may give either zero, if its operands are both zeros.
inline constexpr std::int64_t kEitherZero = 1;

/// A softmax's weights become powers of two, with one scale. The maxima and minima of a reduction
/// get kEitherZero, since it may take its terms in any order. A guard that no tensor core is to run
/// is tested at each term.
void choose_operations(tile::Block& block);

}  // namespace kiln::cuda::codegen
