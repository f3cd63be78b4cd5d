// The register tiles that are worth pricing.
#pragma once

#include "planner/cpu/stage_work.h"

namespace kiln::planner::cpu {

/// Each has an extent for every axis, and follows the stage's constraints. Some may be equal.
std::vector<std::vector<int>> tile_shapes(const StageWork& work);

}  // namespace kiln::planner::cpu
