// The executed work: what a schedule really does, recomputation included, counted from its loops.
#pragma once

#include <functional>
#include <span>

#include "tile/ir.h"

namespace kiln::analysis {

struct ExecutedWork {
  double operations = 0;
  /// Written into packed copies of operands.
  double packed_bytes = 0;
  /// The parallel loops at the top level.
  int parallel_loops = 0;
  /// The most iterations that one of them offers to threads.
  double tasks = 1;
};

/// Adds the work of top-level statements. Idle lanes are not counted. A loop of very many unequal
/// trips is sampled, and one whose length is loaded from memory is taken at its longest.
void count_executed(std::span<const tile::Statement> statements,
                    std::span<const std::int64_t> sizes,
                    const std::function<bool(const tile::Compute&)>& packs, ExecutedWork& total);

}  // namespace kiln::analysis
