// The search strategy: the interface of the algorithm that proposes candidates.
#pragma once

#include <optional>
#include <vector>

#include "tuner/search/space.h"

namespace kiln::tuner {

/// It sees knobs and their values, but not what they mean.
class SearchStrategy {
 public:
  virtual ~SearchStrategy() = default;

  /// Reports a candidate's time relative to the default's, or 0 if it failed. The default comes
  /// first. `knobs` are those of its plan, and are empty for a trial of an earlier run.
  virtual void observe(const Choices& choices, const std::vector<Knob>& knobs, double time) = 0;

  /// Proposes a candidate, perhaps before the last has been observed. It may lead to a schedule
  /// that was tried before. Nothing if this call found nothing new.
  virtual std::optional<Choices> next() = 0;
};

}  // namespace kiln::tuner
