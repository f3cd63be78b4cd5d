// A fold's combiner on values: between vectors, and across the lanes of one.
#pragma once

#include "jit/cpu/evaluator.h"

namespace kiln::cpu {

/// One value for each component.
using State = std::vector<Value>;

class Combiner {
 public:
  Combiner(Evaluator& evaluator, const tile::Fold& fold) : evaluator_(evaluator), fold_(fold) {}

  [[nodiscard]] State merge(const State& earlier, const State& later) const;
  /// All lanes merged into scalars, in any order.
  [[nodiscard]] State merge_lanes(State state) const;
  /// Each lane merged with all before it, in order.
  [[nodiscard]] State scan_lanes(State state) const;

 private:
  Evaluator& evaluator_;
  const tile::Fold& fold_;
};

/// A lane whose number is known only when the code runs.
Value extract_lane(Value vector, Value lane);

}  // namespace kiln::cpu
