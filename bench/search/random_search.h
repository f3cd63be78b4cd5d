// Random search, the baseline: every knob is drawn uniformly from its options, whatever earlier
// trials have shown.
#pragma once

#include "support/random.h"
#include "tuner/search/strategy.h"

namespace bench {

class RandomSearch : public kiln::tuner::SearchStrategy {
 public:
  explicit RandomSearch(const kiln::tuner::SearchSpace& space)
      : space_(space), first_(space.plan({}).knobs) {}

  void observe(const kiln::tuner::Choices& /*choices*/,
               const std::vector<kiln::tuner::Knob>& /*knobs*/, double /*time*/) override {}
  std::optional<kiln::tuner::Choices> next() override;

 private:
  const kiln::tuner::SearchSpace& space_;
  std::vector<kiln::tuner::Knob> first_;
  kiln::Random random_;
};

}  // namespace bench
