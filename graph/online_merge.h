// Merging the parts of a split online softmax.
//
// Each part has its own maximum, and sums that are scaled by it. They merge as one reduction over
// the parts, whose combiner brings both sides' sums to the greater maximum before it adds them.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace kiln::graph {

/// All of it is in terms of the root's free axes.
struct OnlineMerge {
  /// An accumulator that each part must keep.
  struct State {
    int stage;
    int component;
    std::vector<Expr> position;

    bool operator==(const State&) const = default;
  };

  std::vector<State> states;
  /// A component for each of `states`, with no element.
  Reduction reduction;
  /// The root's, with no read of a stage that advances with it.
  std::vector<Result> results;
};

/// `is_online` tells the stages that advance with `root`. Nothing if the root's results read one of
/// them at a position that is loaded, or that is safe only under a guard.
std::optional<OnlineMerge> merge_of_parts(const Graph& graph, int root,
                                          const std::function<bool(int stage)>& is_online);

}  // namespace kiln::graph
