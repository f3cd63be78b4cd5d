// The required work: the fewest operations and elements that some tensors need, found by bounds
// inference from consumers back to producers. It looks at the graph before any schedule has changed
// it.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "graph/work/operations.h"

namespace kiln::analysis {

struct RequiredWork {
  /// By stage, for each that the walk passes through.
  std::map<int, Operations> operations;
  /// By tensor: the distinct elements that are read, of those where the walk stops.
  std::map<int, double> read;
  /// By tensor, of those that are wanted. A scatter writes only part of its tensor.
  std::map<int, double> written;
  /// Whether data decides how many terms a reduction has, in which case all were counted.
  bool has_data_masks = false;
};

/// All of each tensor in `wanted` is needed. The walk stops at inputs, and where `is_given` holds.
RequiredWork required_work_of(const graph::Graph& graph, std::span<const std::int64_t> sizes,
                              std::span<const int> wanted,
                              const std::function<bool(int tensor)>& is_given);

}  // namespace kiln::analysis
