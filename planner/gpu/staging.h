// Which operands go through shared memory, and how threads copy them there.
#pragma once

#include "planner/operands.h"
#include "planner/planning.h"

namespace kiln::planner::gpu {

/// Those of a product do, unless its own group makes them.
bool is_worth_staging(const ScheduledGraph& scheduled, int stage, const Operand& operand);

/// Tiles a staged copy of `widths`, which keeps the direction in which its source lies.
void arrange_copy(Planning& planning, int copy, const Widths& widths);

}  // namespace kiln::planner::gpu
