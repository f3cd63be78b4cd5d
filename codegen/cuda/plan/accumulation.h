// How a thread accumulates the terms of a reduction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "codegen/cuda/plan/distribution.h"

namespace kiln::cuda::codegen {

struct Accumulation {
  /// The bits in which threads with terms of the same results differ. They merge their parts by
  /// shuffles, and from kWarpSize up also through shared memory, between two barriers.
  int thread_mask = 0;
  /// The accumulators go on from the last block's state, rather than being merged with it.
  bool is_in_place = false;
  /// How many terms have their loads issued together.
  std::size_t batch = 1;
  /// The components whose accumulator is added to a wide total, every `passes_per_run` passes.
  std::vector<std::size_t> totalled;
  std::int64_t passes_per_run = 1;
};

/// `repetitions` is how often the sequential loops round the reduction may run it.
Accumulation choose_accumulation(const tile::Compute& compute, const Distribution& distribution,
                                 double repetitions);

}  // namespace kiln::cuda::codegen
