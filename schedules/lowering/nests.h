// A group's block loops, with each fused stage computed where it is attached.
#pragma once

#include "schedules/lowering/leaves.h"

namespace kiln::schedules {

/// `members` are the stages fused anywhere into the root, producers first. A scatter changes its
/// tensor only where `may_write` holds.
tile::Block lower_group(const Layout& layout, Storage& storage, int root,
                        std::span<const int> members, const Expr& may_write);

}  // namespace kiln::schedules
