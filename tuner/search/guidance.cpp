#include "tuner/search/guidance.h"

#include <algorithm>

namespace kiln::tuner {
namespace {

/// How bad a value was beyond this says little about what it does elsewhere.
constexpr double kLargestChange = 0.1;

std::int64_t rank_of(const Knob& knob, std::int64_t value) {
  return std::ranges::find(knob.options, value) - knob.options.begin();
}

}  // namespace

void SharedEffects::learn(const std::string& kind, const Knob& knob, std::int64_t value,
                          double change) {
  for (Mean* mean : {&by_value_[{kind, value}], &by_rank_[{kind, rank_of(knob, value)}]}) {
    mean->sum += std::clamp(change, -kLargestChange, kLargestChange);
    ++mean->count;
  }
}

// Each mean is drawn toward 0, as if by one more trial or two.
double SharedEffects::expected_change(const std::string& kind, const Knob& knob,
                                      std::int64_t value) const {
  if (const auto same = by_value_.find({kind, value}); same != by_value_.end())
    return same->second.sum / (same->second.count + 1);
  const auto alike = by_rank_.find({kind, rank_of(knob, value)});
  return alike != by_rank_.end() ? alike->second.sum / (alike->second.count + 2) : 0;
}

}  // namespace kiln::tuner
