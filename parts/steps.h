// Making a program of each cluster.
#pragma once

#include <span>
#include <vector>

#include "parts/clusters.h"

namespace kiln::parts {

/// The clusters are in the order in which they run.
std::vector<Step> steps_of(const Dataflow& flow, std::span<const Cluster> clusters);

}  // namespace kiln::parts
