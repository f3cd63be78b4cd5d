// How TMA and wgmma permute the 16-byte chunks of shared memory.
#pragma once

#include "tests/simulator/machine/lanes.h"

namespace simulator {

constexpr Word kChunkBytes = 16;

// Chunks trade places within a span, by the number of their 128-byte line. The pattern belongs to
// the addresses, not to the tile, so a tile must start where the pattern does.
struct Swizzle {
  Word span;       // 32, 64 or 128 bytes, or 16 for none.
  Word error = 0;  // What a test has planted.

  Word period() const { return 8 * span; }
  Word line(Word offset) const { return (offset >> 7) & (span / kChunkBytes - 1); }
  Word operator()(Word offset) const { return offset ^ line(offset + (error << 7)) * kChunkBytes; }
};

}  // namespace simulator
