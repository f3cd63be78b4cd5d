// Which operands go through shared memory, and how threads copy them there.
#pragma once

#include "planner/group.h"
#include "planner/operands.h"

namespace kiln::planner::gpu {

/// In the narrow types in which they are kept.
std::vector<Operand> operands_of(const Group& group, int stage);

/// Those of a product do, unless its own group makes them.
bool is_worth_staging(const Group& group, int stage, const Operand& operand);

/// Tiles a staged copy of `widths`, which keeps the direction in which its source lies.
LoopNest tile_copy(Group group, int copy, const Widths& widths, DecisionLog& log);

}  // namespace kiln::planner::gpu
