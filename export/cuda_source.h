// A kernel for CUDA as one source file, with launchers that use CUDA's runtime API.
#pragma once

#include <string>

#include "codegen/cuda/generate.h"
#include "export/interface.h"

namespace kiln::exporting {

/// Whether a call checks positions as it runs.
bool can_fault(const cuda::Generated& generated);

/// It needs no other file, not even its own header. `capability` is such as 80 for sm_80.
/// `generated` must have Fallbacks::always.
std::string cuda_source(const Interface& interface, const cuda::Generated& generated,
                        int capability);

}  // namespace kiln::exporting
