// Online softmax: whether a maximum, its weights and the sums under it advance together, block by
// block, as in flash attention. graph/streaming.h has rewritten the sums so that they can.
#pragma once

#include <set>

#include "planner/device_planner.h"

namespace kiln::planner {

/// The stages that are to advance with the blocks of `root`, a group of one; or none. `consumers`
/// are those of each stage in the graph, and `runs_later` tells the stages of later groups.
std::set<int> choose_online(const Group& root, const Constraints& constraints,
                            const std::vector<std::vector<int>>& consumers,
                            const std::function<bool(int)>& runs_later, const DevicePlanner& device,
                            DecisionLog& log);

}  // namespace kiln::planner
