// Cutting a cluster that is still too large, such as a long chain of stencils or plain layers.
#pragma once

#include <vector>

#include "parts/clusters.h"

namespace kiln::parts {

/// Cuts it where the fewest bytes cross, into pieces in the order in which they can run. Among
/// equal places it goes by what is computed there, so a chain that repeats gives equal pieces.
std::vector<Cluster> cut_chain(const Dataflow& flow, const Cluster& cluster,
                               const std::vector<std::vector<int>>& inseparable,
                               const Weights& weights);

}  // namespace kiln::parts
