// Making a program of each cluster.
#pragma once

#include <span>
#include <vector>

#include "parts/lifetimes.h"

namespace kiln::parts {

/// The clusters are in the order in which they run. `reuses` is as in LoopStorage.
std::vector<Step> steps_of(const Dataflow& flow, std::span<const Cluster> clusters,
                           const Lifetimes& lifetimes, std::span<const int> reuses);

}  // namespace kiln::parts
