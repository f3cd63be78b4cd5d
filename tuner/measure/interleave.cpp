#include "tuner/measure/interleave.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace kiln::tuner {
namespace {

/// One slow sample proves nothing, as the scheduler may have taken this long out of it.
constexpr Seconds kDisturbance = std::chrono::milliseconds(20);

/// Two samples within this ratio were probably both undisturbed.
constexpr double kSteady = 1.03;

/// Whether the fastest `count` of sorted samples agree: to within kSteady, or else `slack`.
bool is_steady(const std::vector<double>& samples, std::size_t count, double slack) {
  return samples.size() >= count && samples[count - 1] <= samples[0] * std::max(kSteady, 1 + slack);
}

/// Compares the two least times, once further samples have confirmed that of the slower kernel. So
/// a noisy machine gets more rounds. A false gain misleads the search, so winning takes more
/// evidence than losing.
bool is_decided(std::vector<double> first, std::vector<double> last, Seconds spent) {
  std::ranges::sort(first);
  std::ranges::sort(last);
  const double gap = std::log(last[0] / first[0]);
  if (last[0] >= kFasterRatio * first[0])
    return is_steady(last, 2, gap / 8) && spent > 5 * kSampleTime;
  return is_steady(first, 3, -gap / 6) && last[1] < first[0] && spent > 8 * kSampleTime;
}

/// The last kernel's time over the first's, if two of its samples beat a confirmed time of the
/// first.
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

/// A median polish: each sample is modelled as its kernel's time, multiplied by the machine's drift
/// in that round. The drift is the median over all kernels, so one disturbed sample does not skew
/// it.
std::vector<double> without_drift(const std::vector<std::vector<double>>& times) {
  std::vector<double> seconds;
  seconds.reserve(times.size());
  for (const std::vector<double>& samples : times) seconds.push_back(median(samples));

  std::vector<std::vector<double>> corrected(times.size());
  for (std::size_t round = 0; round < times.front().size(); ++round) {
    std::vector<double> deviations(times.size());
    for (std::size_t kernel = 0; kernel < times.size(); ++kernel)
      deviations[kernel] = std::log(times[kernel][round] / seconds[kernel]);
    const double drift = centre(deviations);
    for (std::size_t kernel = 0; kernel < times.size(); ++kernel)
      corrected[kernel].push_back(deviations[kernel] - drift);
  }
  const double first = centre(corrected.front());
  for (std::size_t kernel = 0; kernel < times.size(); ++kernel)
    seconds[kernel] *= std::exp(centre(corrected[kernel]) - first);
  return seconds;
}

/// A low quantile: one of the fastest samples, but not an outlier.
double undisturbed(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 8];
}

/// Medians fail when most samples are disturbed, and the fastest samples when the machine's speed
/// drifts. So a kernel differs from the first only as far as both estimates agree.
std::vector<double> agreed_seconds(const std::vector<std::vector<double>>& times) {
  std::vector<double> seconds = without_drift(times);
  for (std::size_t kernel = 1; kernel < times.size(); ++kernel) {
    const double by_fastest = seconds[0] * undisturbed(times[kernel]) / undisturbed(times[0]);
    seconds[kernel] = median({seconds[0], seconds[kernel], by_fastest});
  }
  return seconds;
}

}  // namespace

std::vector<double> time_interleaved(std::size_t kernels,
                                     const std::function<double(std::size_t, Seconds)>& sample,
                                     const InterleaveOptions& options, const Clock& now) {
  std::vector<std::vector<double>> times(kernels);
  const Seconds start = now();
  for (int round = 0; round < options.rounds || now() - start < options.duration; ++round) {
    // A kernel finds the caches as the one before it left them, so the order alternates.
    for (std::size_t place = 0; place < kernels; ++place) {
      const std::size_t kernel = round % 2 == 0 ? place : kernels - 1 - place;
      times[kernel].push_back(sample(kernel, kSampleTime));
    }
    const Seconds fastest(std::ranges::min(times.back()));
    if (fastest - (round == 0 ? kDisturbance : Seconds()) > options.cutoff) break;
    if (options.until_decided && is_decided(times.front(), times.back(), now() - start)) break;
  }
  std::vector<double> seconds = agreed_seconds(times);
  // With so few rounds, medians would miss many true gains.
  const auto gain = options.until_decided ? clear_gain(times.front(), times.back()) : std::nullopt;
  if (gain) seconds.back() = seconds.front() * *gain;
  return seconds;
}

}  // namespace kiln::tuner
