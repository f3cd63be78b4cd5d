// Walking a graph of numbers without recursion, so that no chain is too long for the stack.
#pragma once

#include <cstddef>
#include <unordered_set>
#include <utility>
#include <vector>

namespace kiln::parts {

/// `Neighbours` gives a view of a node's neighbours that outlives the walk.
template <typename Neighbours>
class DepthFirst {
 public:
  explicit DepthFirst(Neighbours neighbours) : neighbours_(std::move(neighbours)) {}

  /// Calls `visit` for each node that `root` reaches and no earlier walk has, neighbours first.
  template <typename Visit>
  void from(int root, const Visit& visit) {
    std::vector<std::pair<int, std::size_t>> path;  // a node, and its next neighbour
    const auto enter = [&](int node) {
      if (seen_.insert(node).second) path.emplace_back(node, 0);
    };
    for (enter(root); !path.empty();) {
      const int node = path.back().first;
      const auto list = neighbours_(node);
      if (const std::size_t next = path.back().second++; next < list.size()) {
        enter(list[next]);
      } else {
        visit(node);
        path.pop_back();
      }
    }
  }

 private:
  Neighbours neighbours_;
  std::unordered_set<int> seen_;
};

}  // namespace kiln::parts
