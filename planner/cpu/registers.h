// Choosing vector axes, register tiles, unrolling and the order of a stage's axes.
#pragma once

#include "planner/cpu/tile_cost.h"

namespace kiln::planner {

/// For every stage of a group whose root has these blocks. Where it pays, they all take one of the
/// root's axes for their vectors, so that each finds its operands as it wants them.
void arrange_registers(Planning& planning, const Footprints& group, const Widths& block);

/// For one stage by itself.
void arrange_registers(Planning& planning, int stage, const RegionSize& size);

}  // namespace kiln::planner
