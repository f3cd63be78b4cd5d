// Timing kernels.
#pragma once

#include <kiln/kernel.h>

#include <chrono>
#include <cstdint>
#include <functional>

namespace kiln::tuner {

using Seconds = std::chrono::duration<double>;

struct Timing {
  /// Of one call.
  double median_seconds = 0;
  double least_seconds = 0;
  std::int64_t calls = 0;
};

/// Repeats `call` for about `duration`, and at least once. Calls that are too short for the clock
/// are timed in batches. It stops early once calls have clearly taken more than `hopeless` each.
Timing measure(const std::function<void()>& call, Seconds duration,
               Seconds hopeless = Seconds::max());

/// Times `kernel`, which was compiled from `program`, on random data with its constant inputs
/// bound. A size that `sizes` leaves out takes its declared value.
Timing benchmark(const Program& program, const Kernel& kernel, const Sizes& sizes,
                 Seconds duration = Seconds(1));

}  // namespace kiln::tuner
