// From a complete schedule to the tile IR.
#pragma once

#include <memory>

#include "planner/planner.h"
#include "tile/ir.h"

namespace kiln::tile {

std::shared_ptr<const Module> lower(const planner::Plan& plan);

}  // namespace kiln::tile
