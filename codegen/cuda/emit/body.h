// A kernel's statements: its grid, loops, pipelines and barriers.
#pragma once

#include "codegen/cuda/emit/memory.h"

namespace kiln::cuda::codegen {

/// Gives the number of thread blocks to launch.
Expr emit_body(Memory& memory);

}  // namespace kiln::cuda::codegen
