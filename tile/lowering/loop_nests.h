// A group's block loops, with each fused stage computed where it is attached.
#pragma once

#include "tile/lowering/computes.h"

namespace kiln::lowering {

/// `members` are the stages fused anywhere into the root, producers first. A scatter changes its
/// tensor only where `may_write` holds.
tile::Block lower_group(const planner::ScheduledGraph& scheduled, Storage& storage, int root,
                        std::span<const int> members, const Expr& may_write);

}  // namespace kiln::lowering
