#include "tuner/measure.h"

#include <algorithm>
#include <utility>

#include "jit/cuda/gpu.h"
#include "jit/sizes.h"
#include "tuner/workload.h"

namespace kiln::tuner {
namespace {

/// A thousand times what it costs to read the clock.
constexpr Seconds kShortestBatch = std::chrono::microseconds(25);

/// A GPU's events are good to about a microsecond.
constexpr Seconds kShortestGpuBatch = std::chrono::microseconds(250);
constexpr std::int64_t kLargestGpuBatch = 256;

/// Long enough to refill the caches after another's turn, and shorter than most disturbances.
constexpr Seconds kTurn = std::chrono::milliseconds(2);

/// One slow turn proves nothing, as the scheduler may have taken this long out of it.
constexpr Seconds kDisturbance = std::chrono::milliseconds(20);

}  // namespace

Seconds steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

double median(std::vector<double> values) {
  const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

Timing measure(const std::function<void()>& call, Seconds duration, const Clock& now) {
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

Timing measure_on_gpu(int gpu, const std::function<void()>& call, Seconds duration) {
  cuda::Stopwatch stopwatch(gpu);
  std::vector<double> samples;
  std::int64_t calls = 0;
  std::int64_t batch = 1;
  std::int64_t sampled_batch = 1;
  for (const Seconds end = steady_now() + duration; samples.empty() || steady_now() < end;) {
    // An idle GPU would start its clock, and then wait for the first launch.
    if (batch > 1) call();
    const double seconds = stopwatch.seconds_of([&] {
      for (std::int64_t i = 0; i < batch; ++i) call();
    });
    calls += batch;
    if (std::exchange(sampled_batch, batch) != batch) samples.clear();
    // No call takes no time, and the race divides by it.
    samples.push_back(std::max(seconds / static_cast<double>(batch), 1e-9));
    if (Seconds(seconds) < kShortestGpuBatch) batch = std::min(4 * batch, kLargestGpuBatch);
  }
  synchronize(Device::cuda(gpu));
  return {median(samples), std::ranges::min(samples), calls};
}

Timing benchmark(const Program& program, const Kernel& kernel, const Sizes& sizes,
                 Seconds duration) {
  const auto ir = ir::ir_of(program);
  jit::SizeSolver solver(*ir);
  solver.give(sizes, "as given");
  Workload workload = Workload::generate(ir, solver.finish(), kernel);
  return workload.time(workload.bind(kernel), duration);
}

std::vector<double> race(std::size_t contestants,
                         const std::function<double(std::size_t, Seconds)>& turn,
                         const RaceOptions& options, const Clock& now) {
  std::vector<std::vector<double>> times(contestants);
  const Seconds end = now() + options.duration;
  for (int round = 0; round < options.rounds || now() < end; ++round) {
    // Whoever follows another finds the caches as that one left them, so the order alternates.
    for (std::size_t place = 0; place < contestants; ++place) {
      const std::size_t who = round % 2 == 0 ? place : contestants - 1 - place;
      times[who].push_back(turn(who, kTurn));
    }
    const Seconds fastest(std::ranges::min(times.back()));
    if (fastest - (round == 0 ? kDisturbance : Seconds()) > options.hopeless) break;
  }

  const double scale = median(times.front());
  std::vector<double> seconds;
  for (std::vector<double> ratios : times) {
    for (std::size_t round = 0; round < ratios.size(); ++round) ratios[round] /= times[0][round];
    // With an even count, the lower median alone would flatter everyone but the first.
    const double lower = median(ratios);
    for (double& ratio : ratios) ratio = -ratio;
    seconds.push_back(scale * (lower - median(ratios)) / 2);
  }
  return seconds;
}

}  // namespace kiln::tuner
