// A reduction's combiner on values: between vectors, and across the lanes of one.
#pragma once

#include "codegen/llvm/evaluator.h"

namespace kiln::cpu {

/// One value for each component.
using State = std::vector<Value>;

class Combiner {
 public:
  Combiner(Evaluator& evaluator, const tile::Reduction& reduction)
      : evaluator_(evaluator), reduction_(reduction) {}

  [[nodiscard]] State merge(const State& earlier, const State& later) const;
  /// All lanes merged into scalars, in any order.
  [[nodiscard]] State merge_lanes(State state) const;
  /// Each lane merged with all before it, in order.
  [[nodiscard]] State scan_lanes(State state) const;

 private:
  Evaluator& evaluator_;
  const tile::Reduction& reduction_;
};

/// A lane whose number is known only when the code runs.
Value extract_lane(Value vector, Value lane);

}  // namespace kiln::cpu
