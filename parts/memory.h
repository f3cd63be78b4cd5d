// One memory plan for the tensors that pass between steps.
#pragma once

#include <span>
#include <vector>

#include "parts/dataflow.h"

namespace kiln::parts {

/// Partition::slots. Tensors share a slot if they are never live at once, or if one is in place in
/// the other.
std::vector<int> assign_slots(const Dataflow& flow, std::span<const Step> steps);

}  // namespace kiln::parts
