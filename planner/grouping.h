// Which stages run inside the blocks of another. Each group grows from its root toward the inputs,
// for as long as the cost model finds the traffic saved worth the work repeated.
#pragma once

#include "planner/device_planner.h"
#include "planner/related_sums.h"

namespace kiln::planner {

/// Fuses stages into groups and tiles them. It is one step, since fusion is priced by blocking.
Groups form_groups(const Problem& problem, const Graph& graph, const Constraints& constraints,
                   std::span<const JointSums> joints, const DevicePlanner& device,
                   DecisionLog& log);

}  // namespace kiln::planner
