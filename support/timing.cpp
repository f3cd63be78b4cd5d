#include "support/timing.h"

#include <algorithm>

namespace kiln {
namespace {

/// A thousand times what it costs to read the clock.
constexpr Seconds kShortestBatch = std::chrono::microseconds(25);

}  // namespace

Seconds steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

double median(std::vector<double> values) {
  const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

Timing time_calls(const std::function<void()>& call, Seconds duration, const Clock& now) {
  std::vector<double> samples;
  std::int64_t calls = 0;
  std::int64_t batch = 1;
  for (const Seconds end = now() + duration; samples.empty() || now() < end;) {
    const Seconds start = now();
    for (std::int64_t i = 0; i < batch; ++i) call();
    const Seconds time = now() - start;
    calls += batch;
    if (time < kShortestBatch) {
      batch *= 2;
    } else {
      samples.push_back(time.count() / static_cast<double>(batch));
    }
  }
  return {median(samples), std::ranges::min(samples), calls};
}

}  // namespace kiln
