// A block whose products run on warpgroups has one more, which only feeds the rings.
#pragma once

#include "codegen/cuda/emit/memory.h"

namespace kiln::cuda::codegen {

/// Sets up the rings, and parts the threads. One of the producer's runs `produce`.
void emit_warp_roles(Memory& memory, const Code::Body& produce, const Code::Body& consume);

/// The producer's side of the statements: their loops, with nothing in them but the copies.
void emit_copies(Memory& memory, const tile::Block& block);

}  // namespace kiln::cuda::codegen
