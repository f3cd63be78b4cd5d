// Timing a function by the host's clock.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

namespace kiln {

using Seconds = std::chrono::duration<double>;

/// The time on a monotonic clock.
Seconds steady_now();

/// steady_now, or a test's fake.
using Clock = std::function<Seconds()>;

/// Of an even count, the lower middle value, since noise only ever adds time. `values` is not
/// empty.
double median(std::vector<double> values);

struct Timing {
  /// Of one call.
  double median_seconds = 0;
  double least_seconds = 0;
  std::int64_t calls = 0;
};

/// Repeats `call` for about `duration`, and at least once. Calls that are too short for the clock
/// are timed in batches.
Timing time_calls(const std::function<void()>& call, Seconds duration,
                  const Clock& now = steady_now);

}  // namespace kiln
