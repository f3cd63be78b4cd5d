#include "runtime/timing.h"

#include <kiln/device_array.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/registry.h"

namespace kiln::runtime {
namespace {

/// The least time that is reported, since callers divide by it.
constexpr double kInstant = 1e-9;

/// A GPU's events are good to about a microsecond.
constexpr Seconds kShortestGpuBatch = std::chrono::microseconds(250);
constexpr std::int64_t kLargestGpuBatch = 256;

}  // namespace

Timing time_calls_on(Device device, const std::function<void()>& call, Seconds duration) {
  if (!runtime_of(device).traits.has_streams) return time_calls(call, duration);
  const auto stopwatch = runtime_of(device).stopwatch(device);
  std::vector<double> samples;
  std::int64_t calls = 0;
  std::int64_t batch = 1;
  std::int64_t sampled_batch = 1;
  for (const Seconds end = steady_now() + duration; samples.empty() || steady_now() < end;) {
    // An idle GPU would start its clock, and then wait for the first launch.
    if (batch > 1) call();
    const double seconds = stopwatch->seconds_of([&] {
      for (std::int64_t i = 0; i < batch; ++i) call();
    });
    calls += batch;
    if (std::exchange(sampled_batch, batch) != batch) samples.clear();
    samples.push_back(std::max(seconds / static_cast<double>(batch), kInstant));
    if (Seconds(seconds) < kShortestGpuBatch) batch = std::min(4 * batch, kLargestGpuBatch);
  }
  synchronize(device);
  return {median(samples), std::ranges::min(samples), calls};
}

Timing time_one_call_on(Device device, const std::function<void()>& prepare,
                        const std::function<void()>& call) {
  const auto stopwatch = runtime_of(device).stopwatch(device);
  prepare();
  const double seconds = std::max(stopwatch->seconds_of(call), kInstant);
  synchronize(device);
  return {seconds, seconds, 1};
}

}  // namespace kiln::runtime
