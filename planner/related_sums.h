// Sums that read the same intermediate product, along the same axis or along different ones. The
// gradients of attention are such: those of K and V sum the scores over the queries, and that of Q
// over the keys. Each sum may have a copy of the product, transposed or not.

#pragma once

#include <map>
#include <optional>

#include "planner/sizes.h"

namespace kiln::planner {

/// Some stage's axis for each dimension or axis of another, or -1.
using AxisMap = std::vector<int>;

struct RelatedSum {
  int stage;
  /// The maps that only follow it, such as a scale and a cast.
  std::vector<int> epilogue;
  /// What its terms are made from, back to the first reductions, with its own axes.
  std::map<int, AxisMap> producers;
  /// The one of those that the related sums have too, and its axes in an order that they agree on.
  int product = -1;
  AxisMap product_axes = {};

  [[nodiscard]] bool includes(int number) const;
};
using RelatedSums = std::vector<RelatedSum>;

/// Each list has at least two sums, and no sum is in two lists.
std::vector<RelatedSums> find_related_sums(const Graph& graph);

/// Related sums that run in the loops of one of them, the root.
struct JointSums {
  struct Sum {
    int stage;
    std::vector<int> epilogue;
    /// The root's axis for each of its own.
    AxisMap axes;
  };
  /// The root is the last.
  std::vector<Sum> sums;
  /// The producers that nothing else needs, with the root's axis for each dimension.
  std::map<int, AxisMap> shared;
  /// Whether some of those are copies of the product.
  bool has_copies = false;

  [[nodiscard]] int root() const { return sums.back().stage; }
};

/// With as many of `sums` as can run in the loops of the one that is stage `root`. Nothing if none
/// can.
std::optional<JointSums> join(const Graph& graph, RelatedSums sums, int root);

/// The sum along whose reduced axes most of the others run too.
int best_root(const Graph& graph, const RelatedSums& sums);

/// Leaves one of each set of equal shared producers, with its dimensions in the root's order.
Graph share_producers(Graph graph, const JointSums& joint);

}  // namespace kiln::planner
