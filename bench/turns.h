// Timing contenders in turns, so that a machine whose speed drifts treats them all alike.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace bench {

struct Contender {
  std::string name;
  std::function<void()> call;
  /// For each round, the median time of a call in its turn.
  std::vector<double> seconds = {};
};

void take_turns(std::vector<Contender>& contenders, int rounds);

struct Spread {
  double least = 0;
  double median = 0;
  double greatest = 0;
};

Spread spread_of(std::vector<double> values);

}  // namespace bench
