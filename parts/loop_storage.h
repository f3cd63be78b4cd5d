// Which of a loop's tensors are updated in place, and which outputs may be written where they lie.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "parts/lifetimes.h"

namespace kiln::parts {

/// The program of parts/loop_lowering.h, with a copy at its end for each output that cannot be
/// written at once: a loop's result whose rows may lie apart, or one in place of an input that a
/// later step or a loop still reads.
std::shared_ptr<const ir::Program> with_late_outputs(std::shared_ptr<const ir::Program> program,
                                                     const CutOptions& options);

struct LoopStorage {
  LoopStorage(const Dataflow& flow, const Lifetimes& lifetimes,
              std::span<const std::int64_t> typical);

  /// For each tensor: the one whose storage it takes over for a loop's sake, or -1.
  std::vector<int> reuses;
  /// For each `carried` tensor: whether its `next` comes to lie in it, through those.
  std::vector<bool> is_in_place;
};

}  // namespace kiln::parts
