// Which tensors share a step. Every rule looks only at a tensor's surroundings, so a layer is cut
// alike wherever it occurs.
#pragma once

#include <vector>

#include "parts/dataflow.h"

namespace kiln::parts {

/// Tensors in the program's order.
using Cluster = std::vector<int>;

/// Sets of tensors that no cut may part: the caller's, and those of a region that compute one
/// reduction, which must group its terms alike.
std::vector<std::vector<int>> inseparable_sets(const Dataflow& flow, const CutOptions& options);

/// Parts a tensor from its readers where it must be in memory anyway, unless their region weighs no
/// more than `heaviest`, and at the starts and ends of loops. Each owned tensor is in one
/// cluster, and the clusters are in an order in which they can run.
std::vector<Cluster> form_clusters(const Dataflow& flow,
                                   const std::vector<std::vector<int>>& inseparable, int heaviest);

}  // namespace kiln::parts
