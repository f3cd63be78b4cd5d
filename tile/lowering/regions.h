// Region inference: the part of each fused stage that one block of its host needs.
#pragma once

#include <map>

#include "tile/lowering/storage.h"

namespace kiln::lowering {

/// For each stage that runs at `depth` or deeper among the loops of `host`, a box with one range
/// for each of its axes that covers all that is read of it while the host's axes cross `box`.
/// `members` are the stages fused anywhere into the group, producers first.
std::map<int, Box> infer_regions(const planner::ScheduledGraph& scheduled,
                                 std::span<const int> members, int host, int depth, const Box& box,
                                 const ir::Facts& facts);

}  // namespace kiln::lowering
