// Merging the states that different threads hold: by shuffles in a warp, and through shared memory
// between warps.
#pragma once

#include "codegen/cuda/emit/thread_tile.h"

namespace kiln::cuda::codegen {

State merged(const tile::Reduction& reduction, const State& earlier, const State& later);

struct Allreduced {
  /// Of all the threads that take part.
  State total;
  /// Of those before this one, if that was asked for.
  State before;
};

/// Threads take part together if their numbers differ only in the bits of `mask`. For an ordered
/// reduction, lower numbers hold earlier terms. To get `before`, the reduction must start from an
/// identity.
std::vector<Allreduced> allreduce(Memory& memory, const tile::Reduction& reduction,
                                  std::span<const State> states, int mask, bool wants_before);

}  // namespace kiln::cuda::codegen
