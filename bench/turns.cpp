#include "bench/turns.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Long enough for the last contender's threads to stop spinning.
constexpr auto kPause = 30ms;
constexpr auto kTurn = 20ms;
// Shorter calls are timed in batches, or the clock would take longer than they do.
constexpr double kShortestSeconds = 20e-6;

double time_of(const Contender& contender, int calls) {
  const auto start = Clock::now();
  for (int call = 0; call < calls; ++call) contender.call();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double take_turn(const Contender& contender) {
  std::this_thread::sleep_for(kPause);
  // The first call wakes its threads, and fills the caches.
  int batch = 1;
  if (time_of(contender, 1) < 100 * kShortestSeconds) {
    while (time_of(contender, batch) < kShortestSeconds) batch *= 2;
  }
  std::vector<double> seconds;
  for (const auto end = Clock::now() + kTurn; seconds.empty() || Clock::now() < end;)
    seconds.push_back(time_of(contender, batch) / batch);
  return spread_of(seconds).median;
}

}  // namespace

void take_turns(std::vector<Contender>& contenders, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    // A different one starts each round.
    for (std::size_t n = 0; n < contenders.size(); ++n) {
      Contender& contender = contenders[(round + n) % contenders.size()];
      contender.seconds.push_back(take_turn(contender));
    }
  }
}

Spread spread_of(std::vector<double> values) {
  std::ranges::sort(values);
  const double median = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  return {values.front(), median, values.back()};
}

}  // namespace bench
