// A candidate: one schedule, with its code and its time once those are known.
#pragma once

#include <string>

#include "tuner/search/space.h"

namespace kiln::tuner {

struct Candidate {
  Plan plan;
  /// Empty for the default, and for a plan that no choices are known to lead to.
  Choices choices = {};
  std::string text = schedules::to_text(plan.numbered);
  std::string object = {};
  /// Its time over the default's, however the machine's speed has drifted since that was timed.
  double relative_time = 0;
  bool verified = false;
};

}  // namespace kiln::tuner
