// A kernel's steps: its grid, loops, pipelines and barriers.
#pragma once

#include "codegen/cuda/emit/memory.h"

namespace kiln::cuda::codegen {

void emit_body(Memory& memory);

}  // namespace kiln::cuda::codegen
