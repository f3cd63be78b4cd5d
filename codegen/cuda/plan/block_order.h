// The order in which a kernel's thread blocks take their work.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "codegen/cuda/plan/kernel.h"

namespace kiln::cuda::codegen {

struct KernelPlan;

/// Blocks that run at once should form a square, whose operands fit the second-level cache.
inline constexpr std::int64_t kBandRows = 8;

/// The blocks of this many heads of attention share the cache with their keys and values.
inline constexpr std::int64_t kBandHeads = 16;

/// By default the grid's last loop moves fastest.
struct BlockOrder {
  /// The loop whose later blocks have more work. It runs backwards, so that the shortest blocks
  /// fill the end. It takes kBandHeads points of the other loops at a time.
  std::optional<std::size_t> longest_first;
  /// The last two loops are crossed in bands of kBandRows rows, each column by column.
  bool is_banded = false;
};

BlockOrder choose_block_order(const KernelPlan& plan);

/// For each loop of the grid, its index in the block with this number.
std::vector<Expr> place_in_grid(const KernelPlan& plan, const Expr& block);

}  // namespace kiln::cuda::codegen
