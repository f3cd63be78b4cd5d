// Emission: from a plan to CUDA C++ and its launches.
#pragma once

#include "codegen/cuda/generate.h"
#include "codegen/cuda/plan/module_plan.h"

namespace kiln::cuda::codegen {

Generated emit_module(const ModulePlan& plan);

/// The DryRun that plan_module() takes.
MemoryNeeds dry_run(const KernelPlan& plan);

}  // namespace kiln::cuda::codegen
