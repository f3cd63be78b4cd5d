// Whether strided views share memory.
//
// Views may interleave without touching, as the two halves of a matrix's columns do, so comparing
// address ranges is not enough. The exact question is a knapsack problem; layouts so contrived that
// a short search cannot settle it count as overlapping.
#pragma once

#include <kiln/buffer.h>

#include <cstdint>

namespace kiln::runtime {

/// The bytes from a view's lowest element to the end of its highest, as offsets from data().
struct ByteRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// Throws ErrorCode::argument if no memory could be that large.
ByteRange byte_range_of(const Buffer& view);

/// Whether a byte belongs to both. Neither this nor the next allocates.
bool overlap(const Buffer& a, const Buffer& b);

/// Whether two positions of the view are one element.
bool overlaps_itself(const Buffer& view);

}  // namespace kiln::runtime
