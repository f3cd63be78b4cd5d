// The yardstick: every knob drawn evenly from its options, whatever earlier trials have shown.
#pragma once

#include "tuner/random.h"
#include "tuner/search/space.h"

namespace bench {

class RandomSearch : public kiln::tuner::Strategy {
 public:
  explicit RandomSearch(const kiln::tuner::Space& space)
      : space_(space), first_(space.plan({}).knobs) {}

  void observe(const kiln::tuner::Choices& /*choices*/,
               const std::vector<kiln::tuner::Knob>& /*knobs*/, double /*time*/) override {}
  std::optional<kiln::tuner::Choices> next() override;

 private:
  const kiln::tuner::Space& space_;
  std::vector<kiln::tuner::Knob> first_;
  kiln::tuner::Random random_;
};

}  // namespace bench
