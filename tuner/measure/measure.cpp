#include "tuner/measure/measure.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "runtime/registry.h"

namespace kiln::tuner {
namespace {

/// No call takes no time, and a race divides by it.
constexpr double kInstant = 1e-9;

/// A thousand times what it costs to read the clock.
constexpr Seconds kShortestBatch = std::chrono::microseconds(25);

/// A GPU's events are good to about a microsecond.
constexpr Seconds kShortestGpuBatch = std::chrono::microseconds(250);
constexpr std::int64_t kLargestGpuBatch = 256;

/// One slow turn proves nothing, as the scheduler may have taken this long out of it.
constexpr Seconds kDisturbance = std::chrono::milliseconds(20);

/// Two turns that are this close were probably both undisturbed.
constexpr double kSteady = 1.03;

/// Whether the fastest `count` of sorted turns agree: to within kSteady, or else `slack`.
bool is_steady(const std::vector<double>& turns, std::size_t count, double slack) {
  return turns.size() >= count && turns[count - 1] <= turns[0] * std::max(kSteady, 1 + slack);
}

/// It goes by each one's least time, once other turns bear out that of the loser. So a noisy
/// machine gets more rounds. A false gain misleads the search, so it takes more to win than to
/// lose.
bool is_decided(std::vector<double> first, std::vector<double> last, Seconds spent) {
  std::ranges::sort(first);
  std::ranges::sort(last);
  const double gap = std::log(last[0] / first[0]);
  if (last[0] >= kBetter * first[0]) return is_steady(last, 2, gap / 8) && spent > 5 * kTurn;
  return is_steady(first, 3, -gap / 6) && last[1] < first[0] && spent > 8 * kTurn;
}

/// The last one's time over the first's, if it twice beat a time that the first has borne out.
std::optional<double> clear_gain(std::vector<double> first, std::vector<double> last) {
  std::ranges::sort(first);
  std::ranges::sort(last);
  if (!is_steady(first, 2, 0) || last[1] >= first[0]) return std::nullopt;
  return last[0] / first[0];
}

/// With an even count, the lower median alone would favour one side of a comparison.
double centre(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// A median polish: each time is taken as its contestant's own, times the machine's slowness in
/// that round. All contestants vote on the slowness, so one disturbed turn misleads nobody.
std::vector<double> without_drift(const std::vector<std::vector<double>>& times) {
  std::vector<double> own;
  own.reserve(times.size());
  for (const std::vector<double>& turns : times) own.push_back(median(turns));

  std::vector<std::vector<double>> steadied(times.size());
  for (std::size_t round = 0; round < times.front().size(); ++round) {
    std::vector<double> votes(times.size());
    for (std::size_t who = 0; who < times.size(); ++who)
      votes[who] = std::log(times[who][round] / own[who]);
    const double slowness = centre(votes);
    for (std::size_t who = 0; who < times.size(); ++who)
      steadied[who].push_back(votes[who] - slowness);
  }
  const double first = centre(steadied.front());
  for (std::size_t who = 0; who < times.size(); ++who)
    own[who] *= std::exp(centre(steadied[who]) - first);
  return own;
}

/// Among the fastest turns, but not a freak.
double undisturbed(std::vector<double> turns) {
  std::ranges::sort(turns);
  return turns[turns.size() / 8];
}

/// Medians fail when most turns are disturbed, and the fastest turns when the machine's speed
/// drifts. So a contestant differs from the first only as far as both say.
std::vector<double> agreed_seconds(const std::vector<std::vector<double>>& times) {
  std::vector<double> seconds = without_drift(times);
  for (std::size_t who = 1; who < times.size(); ++who) {
    const double by_fastest = seconds[0] * undisturbed(times[who]) / undisturbed(times[0]);
    seconds[who] = median({seconds[0], seconds[who], by_fastest});
  }
  return seconds;
}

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
  const auto stopwatch = runtime::runtime_of(Device::Kind::cuda).stopwatch(Device::cuda(gpu));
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
  synchronize(Device::cuda(gpu));
  return {median(samples), std::ranges::min(samples), calls};
}

Timing measure_once(Device device, const std::function<void()>& prepare,
                    const std::function<void()>& call) {
  double seconds = 0;
  if (device == Device::cpu()) {
    prepare();
    const Seconds start = steady_now();
    call();
    seconds = (steady_now() - start).count();
  } else {
    const auto stopwatch = runtime::runtime_of(device).stopwatch(device);
    prepare();
    seconds = stopwatch->seconds_of(call);
    synchronize(device);
  }
  seconds = std::max(seconds, kInstant);
  return {seconds, seconds, 1};
}

std::vector<double> race(std::size_t contestants,
                         const std::function<double(std::size_t, Seconds)>& turn,
                         const RaceOptions& options, const Clock& now) {
  std::vector<std::vector<double>> times(contestants);
  const Seconds start = now();
  for (int round = 0; round < options.rounds || now() - start < options.duration; ++round) {
    // Whoever follows another finds the caches as that one left them, so the order alternates.
    for (std::size_t place = 0; place < contestants; ++place) {
      const std::size_t who = round % 2 == 0 ? place : contestants - 1 - place;
      times[who].push_back(turn(who, kTurn));
    }
    const Seconds fastest(std::ranges::min(times.back()));
    if (fastest - (round == 0 ? kDisturbance : Seconds()) > options.hopeless) break;
    if (options.until_decided && is_decided(times.front(), times.back(), now() - start)) break;
  }
  std::vector<double> seconds = agreed_seconds(times);
  // The medians of so few rounds would deny many a true gain.
  const auto gain = options.until_decided ? clear_gain(times.front(), times.back()) : std::nullopt;
  if (gain) seconds.back() = seconds.front() * *gain;
  return seconds;
}

}  // namespace kiln::tuner
