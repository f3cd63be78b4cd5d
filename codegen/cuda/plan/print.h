// The plan as text: what KILN_DUMP=gpu shows. docs/cuda-codegen.md says how to read it.
#pragma once

#include <string>

#include "codegen/cuda/plan/module_plan.h"

namespace kiln::cuda::codegen {

std::string to_text(const ModulePlan& plan);

}  // namespace kiln::cuda::codegen
