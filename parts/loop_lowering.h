// Rewriting a program's loops into the form that is cut into steps.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/program.h"

namespace kiln::parts {

/// The same computation with the same arguments, in which:
///
/// - Each loop is blocked in time. The steps that fill no block have a loop of their own, or if
///   they are pointwise, none.
/// - The step of loop n is size `n + the caller's count of sizes`, and no longer an index.
/// - Each `next` and `until` is computed in its loop, and no tensor is the `next` of two.
/// - Each initial value lies densely in the device's memory whenever the kernel is called.
struct LoweredLoops {
  std::shared_ptr<const ir::Program> program;
  /// For each tensor, the original's that it is a value of.
  std::vector<int> originals;
  /// Whether some steps were left out, since the sizes that are fixed leave them nothing to do.
  bool is_pruned = false;
};

/// `blocks` has the steps in a block of each loop, which obstacle_to_blocking() allows. `fixed` and
/// `strided` are as in planner::Problem.
LoweredLoops lower_loops(const ir::Program& program, std::span<const std::int64_t> blocks,
                         std::span<const std::optional<std::int64_t>> fixed,
                         const std::vector<bool>& strided);

/// The size that holds the number of a loop's step, in such a program.
inline int counter_of(const ir::Program& lowered, int loop) {
  return static_cast<int>(lowered.sizes.size() - lowered.loops.size()) + loop;
}

/// A map that copies a tensor of the program. Its indices are added to the program's.
ir::TensorInfo copy_of(ir::Program& program, int tensor, std::string_view suffix);

}  // namespace kiln::parts
