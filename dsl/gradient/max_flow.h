// A minimum cut, by the shortest augmenting paths of Edmonds and Karp.
#pragma once

#include <cstddef>
#include <vector>

namespace kiln::gradient {

class Network {
 public:
  explicit Network(int nodes) : leaving_(nodes) {}

  /// A capacity may be infinite, but not all along a path from the source to the sink.
  void connect(int from, int to, double capacity);

  /// The nodes on the sink's side of the minimum cut that is nearest to the sink.
  std::vector<bool> sink_side(int source, int sink) &&;

 private:
  /// Edge n ^ 1 is the reverse of edge n.
  struct Edge {
    int to;
    double residual;
  };

  /// For each node that can still reach the sink, the first edge of a shortest path.
  [[nodiscard]] std::vector<int> paths_to(int sink) const;

  std::vector<Edge> edges_;
  std::vector<std::vector<int>> leaving_;
};

}  // namespace kiln::gradient
