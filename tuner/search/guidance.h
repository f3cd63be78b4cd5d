// What guides the search of a part beyond its own trials. A part has the knobs of several kernels
// and the trials of a fraction of one, so it must try the right ones first.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "tuner/search/space.h"

namespace kiln::tuner {

/// What changing a knob has done in similar stages, of any part. Costs are as in SurrogateModel.
class SharedEffects {
 public:
  /// `kind` is what the knobs of similar stages have in common.
  void learn(const std::string& kind, const Knob& knob, std::int64_t value, double change);

  /// By the trials of that value, or else by those of the values that the planner ranked as it
  /// ranks this one. It is 0 if there were none.
  [[nodiscard]] double expected_change(const std::string& kind, const Knob& knob,
                                       std::int64_t value) const;

 private:
  struct Mean {
    double sum = 0;
    int count = 0;
  };
  using Means = std::map<std::pair<std::string, std::int64_t>, Mean>;

  Means by_value_;
  Means by_rank_;
};

struct Guidance {
  /// For a knob's name: above 0 and up to 1, how much it can matter beside those that matter most.
  std::function<double(const std::string&)> importance = [](const std::string&) { return 1.0; };
  /// Likewise, its kind for `effects`, which may be null.
  std::function<std::string(const std::string&)> kind = std::identity();
  std::shared_ptr<SharedEffects> effects = {};
};

}  // namespace kiln::tuner
