// The least work: from the elements that are wanted, back to the operations and the elements that
// they need. It looks at the graph before any schedule has changed it.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "explain/analysis/operations.h"

namespace kiln::analysis {

struct Demand {
  /// By stage, for each that is passed through.
  std::map<int, Operations> operations;
  /// By tensor: the distinct elements that are read, of those where the walk stops.
  std::map<int, double> read;
  /// By tensor, of those that are wanted. A scatter writes only part of its tensor.
  std::map<int, double> written;
  /// Whether data decides how many terms a reduction has, in which case all were counted.
  bool has_data_masks = false;
};

/// All of each tensor in `wanted` is needed. The walk stops at inputs, and where `is_given` holds.
Demand demand_of(const graph::Graph& graph, std::span<const std::int64_t> sizes,
                 std::span<const int> wanted, const std::function<bool(int tensor)>& is_given);

}  // namespace kiln::analysis
