// Timing kernels.
#pragma once

#include <kiln/kernel.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

namespace kiln::tuner {

using Seconds = std::chrono::duration<double>;

/// Since some fixed moment.
Seconds steady_now();

/// The lower of the middle two, since noise only ever adds time. `values` is not empty.
double median(std::vector<double> values);

struct Timing {
  /// Of one call.
  double median_seconds = 0;
  double least_seconds = 0;
  std::int64_t calls = 0;
};

using Clock = std::function<Seconds()>;

/// Repeats `call` for about `duration`, and at least once. Calls that are too short for the clock
/// are timed in batches.
Timing measure(const std::function<void()>& call, Seconds duration, const Clock& now = steady_now);

/// The same for calls that queue their work on a GPU's default stream, by that GPU's clock.
Timing measure_on_gpu(int gpu, const std::function<void()>& call, Seconds duration);

/// One call, straight after `prepare`, which is not timed. On a GPU both queue their work.
Timing measure_once(Device device, const std::function<void()>& prepare,
                    const std::function<void()>& call);

/// Long enough to refill the caches after another's turn, and shorter than most disturbances.
inline constexpr Seconds kTurn = std::chrono::milliseconds(2);

/// The ratio of times that it takes to count as faster: any less is noise.
inline constexpr double kBetter = 0.99;

struct RaceOptions {
  /// Rounds go on until both of these are reached.
  Seconds duration = {};
  int rounds = 1;
  /// The race ends early if the last contestant clearly takes longer than this for a call.
  Seconds hopeless = Seconds::max();
  /// It also ends once the rounds show whether the last contestant is faster than the first.
  bool until_decided = false;
};

/// Gives each contestant a turn in each round, and returns the seconds of one call of each. A turn
/// times calls for about the given duration. The contestants are compared within each round, so the
/// machine's drift in speed cancels. One that is not clearly faster or slower ties with the first.
std::vector<double> race(std::size_t contestants,
                         const std::function<double(std::size_t, Seconds)>& turn,
                         const RaceOptions& options, const Clock& now = steady_now);

}  // namespace kiln::tuner
