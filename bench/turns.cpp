#include "bench/turns.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Long enough for the last contender's threads to stop spinning.
constexpr auto kPause = 150ms;
constexpr auto kTurn = 150ms;

double take_turn(const Contender& contender) {
  std::this_thread::sleep_for(kPause);
  contender.call();  // Wakes its threads, and fills the caches.
  std::vector<double> seconds;
  for (const auto end = Clock::now() + kTurn; seconds.size() < 3 || Clock::now() < end;) {
    const auto start = Clock::now();
    contender.call();
    seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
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
