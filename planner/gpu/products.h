// Reductions that use each operand many times over, as a matrix product does.
#pragma once

#include <optional>
#include <vector>

#include "graph/tensorization.h"
#include "planner/group.h"

namespace kiln::planner::gpu {

using targets::MatrixInstruction;

struct Product {
  /// The free axes that one operand has and the other lacks, innermost first.
  std::vector<int> rows;
  /// A free axis that only the other has.
  int column;
  /// The reduced axis to go innermost.
  int inner;
  /// Each result takes more than one register: it is wide, or its sum is long enough to go in runs.
  bool is_heavy = false;
  /// The instruction with which a warp can run it on tensor cores, or null.
  const MatrixInstruction* mma = nullptr;
  /// The same for a warpgroup. A schedule may ask for its tile on a GPU that lacks it.
  const MatrixInstruction* wgmma = nullptr;
};

std::optional<Product> as_product(const Group& group, int number);

/// The instruction in whose steps a reproducible sum has to run on this machine, or null. See
/// graph/stepped_sums.h.
const MatrixInstruction* required_instruction(const Stage& stage, const Machine& machine);

}  // namespace kiln::planner::gpu
