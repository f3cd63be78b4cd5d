// Padding with no copy: a tensor is computed straight into the middle of its padded form, and the
// stage that pads it writes only the border.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "planner/problem.h"

namespace kiln::planner {

struct Embedding {
  /// The tensor that is padded, and where all of it lies in the result.
  int source;
  std::vector<ir::Range> box;
};

/// Nothing unless stage `number` only puts a border round a computed tensor, and Kiln lays out
/// both. A GPU has none, since it tests for the border as it loads.
std::optional<Embedding> find_embedding(const Problem& problem, const graph::Graph& graph,
                                        int number);

}  // namespace kiln::planner
