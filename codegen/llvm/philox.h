// Op::random_bits as vector code.
#pragma once

#include "codegen/llvm/builder.h"

namespace kiln::cpu {

/// For any operands. Each lane computes a whole block of Philox, and keeps a part of it.
Value random_bits(DType type, Value seed, Value counter, Value stream);

/// Whether so many lanes are a whole number of blocks.
bool fills_philox_blocks(DType type, int lanes);

/// The numbers from `first` on, in lanes that fill blocks. The operands are scalars. A block stays
/// in its own 128 bits of a vector throughout, so every word is used, and is already in its place.
/// `is_aligned` promises that `first` starts a block.
Value random_bits_from(DType type, int lanes, Value seed, Value first, Value stream,
                       bool is_aligned);

}  // namespace kiln::cpu
