// Blocks of a product with many packed weights, which a model's other layers push out of the
// caches between one call and the next.
//
// A task takes one narrow panel of them past all the rows. So each weight comes from memory once,
// and the next panel is small enough to be prefetched meanwhile.
#pragma once

#include <optional>

#include "planner/operands.h"

namespace kiln::planner::cpu {

/// Weights that are used less often are only streamed, which the hardware does best by itself.
inline constexpr double kLeastPrefetchedUses = 4;

/// The width of the panels that constants are packed in.
int width_of_weights(const Machine& machine, DType type);

struct WeightBlocks {
  /// Those of a block.
  std::int64_t columns;
  std::int64_t terms;
  /// The most rows that a block should have, and how many blocks the typical rows make.
  std::int64_t most_rows;
  std::int64_t row_blocks;
};

/// Nothing unless `panel`, the operand that the stage loads as vectors, is such weights.
std::optional<WeightBlocks> weight_blocks(const Group& group, int number, const Operand& panel);

}  // namespace kiln::planner::cpu
