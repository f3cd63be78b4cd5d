#include "bench/search/random_search.h"

#include <kiln/error.h>

namespace bench {

// One knob's value changes which others there are, and their options. So those that a plan has not
// followed are drawn again, until it follows them all.
std::optional<kiln::tuner::Choices> RandomSearch::next() {
  constexpr int kMostDraws = 8;
  kiln::tuner::Choices choices;
  std::vector<kiln::tuner::Knob> knobs = first_;
  for (int draws = 0; draws < kMostDraws; ++draws) {
    const kiln::tuner::Choices before = choices;
    for (const kiln::tuner::Knob& knob : knobs) {
      if (choices.contains(knob.name) && choices[knob.name] == knob.chosen) continue;
      choices[knob.name] = knob.options[random_.next() % knob.options.size()];
    }
    if (choices == before) break;
    try {
      knobs = space_.plan(choices).knobs;
    } catch (const kiln::Error& error) {
      if (error.code() != kiln::ErrorCode::schedule) break;
      return std::nullopt;
    }
  }
  return choices;
}

}  // namespace bench
