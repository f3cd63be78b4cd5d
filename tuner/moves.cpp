#include "tuner/moves.h"

#include <algorithm>

namespace kiln::tuner {
namespace {

/// Once only steps of this rank or worse are left, every third move is a leap.
constexpr int kUnpromising = 3;

/// Whether no other option lies between `value` and the chosen one.
bool is_neighbour(const schedules::Knob& knob, std::int64_t value) {
  const std::int64_t low = std::min(value, knob.chosen);
  const std::int64_t high = std::max(value, knob.chosen);
  return std::ranges::none_of(knob.options,
                              [&](std::int64_t other) { return low < other && other < high; });
}

}  // namespace

std::optional<schedules::Choices> Moves::next(const Point& best) {
  if (best.knobs.empty()) return std::nullopt;
  const std::optional<Step> step = best_step(best);
  if (!step || (step->rank >= kUnpromising && ++proposals_ % 3 == 0)) return leap(best);

  taken_.emplace(best.choices, step->setting);
  ++tries_[step->setting];
  schedules::Choices choices = best.choices;
  choices[step->setting.first] = step->setting.second;
  return choices;
}

std::optional<Moves::Step> Moves::best_step(const Point& from) const {
  std::optional<Step> best;
  for (const schedules::Knob& knob : from.knobs) {
    int place = 0;
    for (const std::int64_t value : knob.options) {
      if (value == knob.chosen) continue;
      // The planner's ranking is a model's. Once timing has moved a knob, the values on either side
      // are as good a bet. A setting that lost elsewhere waits its turn behind fresh ones.
      Step step{{knob.name, value}, place++};
      if (is_neighbour(knob, value)) {
        step.rank = std::min(step.rank, from.choices.contains(knob.name) ? 0 : 1);
      }
      if (const auto tried = tries_.find(step.setting); tried != tries_.end()) {
        step.rank += 2 * tried->second;
      }
      if (best && best->rank <= step.rank) continue;
      if (!taken_.contains({from.choices, step.setting})) best = std::move(step);
    }
  }
  return best;
}

schedules::Choices Moves::leap(const Point& from) {
  schedules::Choices choices = from.choices;
  for (std::size_t changes = 2 + below(3); changes > 0; --changes) {
    const schedules::Knob& knob = from.knobs[below(from.knobs.size())];
    // The lesser of two draws leans toward the options that the planner ranks first.
    const std::size_t first = below(knob.options.size());
    choices[knob.name] = knob.options[std::min(first, below(knob.options.size()))];
  }
  return choices;
}

std::size_t Moves::below(std::size_t limit) { return random_.next() % limit; }

}  // namespace kiln::tuner
