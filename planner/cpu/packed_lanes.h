// Sums of products of small integers, with two or four neighbouring terms packed into each 32-bit
// lane, as dot-product instructions and the matrix unit take them.
#pragma once

#include "planner/sizes.h"

namespace kiln::planner::cpu {

/// Shortens the last reduced axis of each such sum, where the machine gains by it. Its term becomes
/// the `dot` of two `pack_lanes`, which are then operands like any others, to be staged and shared.
Graph pack_lanes(Graph graph, const Machine& machine);

}  // namespace kiln::planner::cpu
