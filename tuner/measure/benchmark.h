// Timing one kernel on random inputs, as `kiln bench` does.
#pragma once

#include <kiln/kernel.h>

#include "support/timing.h"

namespace kiln::tuner {

/// Times `kernel`, which was compiled from `program`, on random data with its constant inputs
/// bound. A size that `sizes` leaves out takes its declared value.
Timing benchmark(const Program& program, const Kernel& kernel, const Sizes& sizes,
                 Seconds duration = Seconds(1));

}  // namespace kiln::tuner
