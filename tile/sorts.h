// The memory of a tile::Sort. Each of its buffers has at least two dimensions.
#pragma once

#include <cstdint>

#include "ir/algebra/build.h"

namespace kiln::tile {

// On a CPU, the rows of keys and of results have room for whole vectors, and one row is sorted at
// a time.

inline constexpr std::int64_t kSortLanes = 16;
/// The rows of the scratch buffer: two that words are merged between, and if only some keys are
/// wanted, one for the order of the candidates and one for the positions that they came from.
inline constexpr std::int64_t kWordRows = 2;
inline constexpr std::int64_t kOrderRow = 2;
inline constexpr std::int64_t kOriginRow = 3;
inline constexpr std::int64_t kSelectionRows = 4;
/// Each has room for the keys, rounded up to a multiple of this.
inline constexpr std::int64_t kSortPadding = 64;

// On a GPU, no row is padded, and it always gives positions.

/// The keys that one thread block sorts in shared memory.
inline constexpr std::int64_t kSortTile = 1024;
/// Longer rows are merged in the scratch buffer. It has this many rows, each with an element for
/// every key: the keys and the positions that a round reads, and those that it writes.
inline constexpr std::int64_t kMergeScratchRows = 4;

/// 1 if rows of this length are longer than `width`, and otherwise 0.
inline ir::Expr exceeds(const ir::Expr& length, std::int64_t width) {
  return min(max(length - width, ir::integer(0)), ir::integer(1));
}

}  // namespace kiln::tile
