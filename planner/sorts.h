// The loop nest of a sort. Its rows are blocked and shared out as a scan's are, but its vectors and
// its register tile are the back end's own.
#pragma once

#include "planner/group.h"

namespace kiln::planner {

/// The stage's nest with an order, a vector axis and a tile. Refuses directives that ask for
/// others.
LoopNest tile_sort(const Group& group, int stage);

/// Refuses the directives that a root which takes all its rows at once cannot follow. `why` says
/// what makes it do so.
void check_sorted_whole(const Group& group, std::string_view why);

}  // namespace kiln::planner
