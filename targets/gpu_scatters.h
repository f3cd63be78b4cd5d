// What a GPU can do for a scatter. The planner, lowering and the CUDA generator must agree on it.
#pragma once

#include <span>

#include "ir/expr.h"

namespace kiln::targets {

/// Whether threads can update a tensor's elements at the same time. A byte is changed within its
/// 32-bit word, so its rows must be whole words: `rows_are_aligned` says that they start at one.
inline bool has_atomics(DType type, std::span<const ir::Expr> shape, bool rows_are_aligned) {
  if (size_of(type) > 1) return true;
  return type != boolean && rows_are_aligned && !shape.empty() &&
         as_integer(shape.back()).value_or(1) % 4 == 0;
}

/// Whether each thread block can gather its updates in a copy of the tensor in shared memory.
inline bool fits_private_copy(DType type, double elements) {
  constexpr double kMostElements = 4096;
  return size_of(type) >= 4 && elements <= kMostElements;
}

}  // namespace kiln::targets
