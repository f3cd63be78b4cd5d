// The order in which a kernel's thread blocks take their work.
#pragma once

#include "codegen/cuda/plan/plan.h"

namespace kiln::cuda::codegen {

/// For each loop of the grid, its index in the block with this number.
std::vector<Expr> place_in_grid(const Plan& plan, const Expr& block);

}  // namespace kiln::cuda::codegen
