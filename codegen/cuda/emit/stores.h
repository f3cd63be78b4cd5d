// Writing a thread's results: to registers, as vectors, as asynchronous copies or as atomics.
#pragma once

#include "codegen/cuda/emit/thread_tile.h"

namespace kiln::cuda::codegen {

/// `states` has the reduction's accumulators for each point, or is empty.
void emit_stores(ThreadTile& thread, std::span<const Point> points, std::span<const State> states);

/// The same for the saves of the reduction's carry.
void emit_saves(ThreadTile& thread, std::span<const Point> points, std::span<const State> states);

/// A computation that has no reduction.
void emit_map(ThreadTile& thread);

}  // namespace kiln::cuda::codegen
