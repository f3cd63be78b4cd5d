// A computation's prefetches, spread evenly over the trips of its innermost loops.
#pragma once

#include "codegen/llvm/evaluator.h"

namespace kiln::cpu {

class Prefetcher {
 public:
  /// Emits what comes before the computation's loops.
  Prefetcher(const Frame& frame, Evaluator& evaluator, const tile::Compute& compute,
             const ir::Facts& facts);

  /// Emits the share of one trip of an innermost loop, which takes this many terms or points.
  void advance(std::int64_t volume) const;
  /// Emits the share of a whole row of trips at once, unless that would be too many lines.
  [[nodiscard]] bool advance_by_row(std::int64_t volume) const;

 private:
  struct Stream {
    const tile::Prefetch* plan;
    Pointer start;
    Value row_bytes;
    /// The lines for each point, in fixed point, and the most that those can be.
    Value rate;
    double most_lines_per_point;
  };

  /// Counts the volume as done, and gives what was before.
  [[nodiscard]] Value take(std::int64_t volume) const;
  [[nodiscard]] Value line_after(const Stream& stream, Value done) const;
  [[nodiscard]] Pointer address_of(const Stream& stream, Value line) const;

  Builder& builder_;
  std::vector<Stream> streams_;
  Variable done_;
};

}  // namespace kiln::cpu
