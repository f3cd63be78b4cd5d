// A block whose products run on warpgroups has one more, which only feeds the pipelines.
#pragma once

#include "codegen/cuda/emit/memory.h"

namespace kiln::cuda::codegen {

/// Sets up the TMA pipelines, and parts the threads. One of the producer's runs `produce`.
void emit_warp_roles(Memory& memory, const Code::Body& produce, const Code::Body& consume);

/// Waits until the next stage is empty, and starts the copies into it.
void emit_fill(Memory& memory, const TmaPipeline& pipeline);

}  // namespace kiln::cuda::codegen
