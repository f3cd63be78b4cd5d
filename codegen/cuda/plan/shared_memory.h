// Laying out a block's shared memory: padding and swizzles, pipelines and their stages.
#pragma once

#include <set>

#include "codegen/cuda/plan/kernel_plan.h"

namespace kiln::cuda::codegen {

/// Finds memory for the local buffers that cannot be in registers, after the plan's
/// `allreduce_bytes`. If shared memory is short, pipelines lose stages, and then the largest
/// buffers go to scratch memory.
KernelPlan allocate_shared_memory(KernelPlan plan, const std::set<int>& spills);

}  // namespace kiln::cuda::codegen
