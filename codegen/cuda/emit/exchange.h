// Trading results among neighbouring lanes, so that each can store 16 bytes at once.
//
// Tensor cores leave a lane two neighbouring columns of every eight. A transposition among two or
// four lanes gives it four or eight neighbours instead.
#pragma once

#include <optional>

#include "codegen/cuda/emit/thread_tile.h"

namespace kiln::cuda::codegen {

struct Exchange {
  /// How many lanes trade, and how many neighbouring points each has before.
  std::int64_t lanes;
  std::int64_t run;
  /// Afterwards, and the thread's points in it, which replace its old ones in order.
  ThreadLayout layout;
  std::vector<Point> points;
};

/// For `points` whose last axis to move is `axis`. Nothing if no exchange makes their runs longer.
std::optional<Exchange> find_exchange(const ThreadLayout& layout, int axis, DType type,
                                      std::span<const Point> points);

/// From the values at the old points to those at the new. Every lane must take part.
std::vector<std::string> emit_exchange(Code& code, const Exchange& exchange, DType type,
                                       std::span<const std::string> values);

}  // namespace kiln::cuda::codegen
