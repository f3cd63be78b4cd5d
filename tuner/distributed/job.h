// The entry point of distributed tuning, which every rank of a job calls.
#pragma once

#include <functional>

#include "tuner/distributed/communicator.h"
#include "tuner/measure/measurer.h"

namespace kiln::tuner {

/// Rank 0 calls `run_rank_zero`, which must not throw, and returns its status. The other ranks
/// compile and time for the measurers that it makes with the given factory. They never open the
/// cache, stop waiting for their workers once `interrupted`, and return 0.
int run_distributed(const Communicator& communicator,
                    const std::function<int(const MeasurerFactory&)>& run_rank_zero,
                    const Interrupted& interrupted = {});

}  // namespace kiln::tuner
