// Scatters that combine a value with the element that is there.
#pragma once

#include <optional>

#include "codegen/cuda/plan/kernel.h"

namespace kiln::cuda::codegen {

struct AtomicUpdate {
  /// `add`, `max` or `min`.
  ir::Op op;
  /// In the type of the arithmetic, which is wider than a narrow element's.
  Expr operand;
};

/// Nothing for a store that takes no notice of the element that it replaces.
std::optional<AtomicUpdate> as_atomic_update(const tile::Store& store);

/// Whether one thread must make all the updates, since there are no atomics for their buffer.
bool is_serial(const tile::Module& module, const tile::Compute& compute);

/// Where a thread block updates a small tensor many times over, as for a histogram, it gathers the
/// updates in a local buffer, and adds that to the tensor at its end.
void privatize_scatter(tile::Module& module, Kernel& kernel);

}  // namespace kiln::cuda::codegen
