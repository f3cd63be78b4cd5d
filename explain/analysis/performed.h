// The work that a schedule really does, counted from its loops.
#pragma once

#include <functional>
#include <span>

#include "tile/ir.h"

namespace kiln::analysis {

struct Performed {
  double operations = 0;
  /// Written into packed copies of operands.
  double packed_bytes = 0;
  /// At the top level.
  int parallel_loops = 0;
  /// The most iterations that one of them offers to threads.
  double tasks = 1;
};

/// Adds the work of top-level statements. Idle lanes are not counted. A loop of very many unequal
/// trips is sampled, and one whose length is loaded from memory is taken at its longest.
void count_performed(std::span<const tile::Statement> statements,
                     std::span<const std::int64_t> sizes,
                     const std::function<bool(const tile::Compute&)>& packs, Performed& total);

}  // namespace kiln::analysis
