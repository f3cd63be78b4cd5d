#include "dsl/gradient/max_flow.h"

#include <algorithm>
#include <limits>

namespace kiln::gradient {
namespace {

constexpr int kNoPath = -1;

}  // namespace

void Network::connect(int from, int to, double capacity) {
  leaving_[from].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({to, capacity});
  leaving_[to].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({from, 0});
}

std::vector<int> Network::paths_to(int sink) const {
  std::vector<int> first(leaving_.size(), kNoPath);
  std::vector<int> queue = {sink};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const int edge : leaving_[queue[next]]) {
      const int node = edges_[edge].to;
      if (node == sink || first[node] != kNoPath || edges_[edge ^ 1].residual <= 0) continue;
      first[node] = edge ^ 1;
      queue.push_back(node);
    }
  }
  return first;
}

std::vector<bool> Network::sink_side(int source, int sink) && {
  std::vector<int> first = paths_to(sink);
  for (; first[source] != kNoPath; first = paths_to(sink)) {
    double flow = std::numeric_limits<double>::infinity();
    for (int node = source; node != sink; node = edges_[first[node]].to) {
      flow = std::min(flow, edges_[first[node]].residual);
    }
    for (int node = source; node != sink; node = edges_[first[node]].to) {
      edges_[first[node]].residual -= flow;
      edges_[first[node] ^ 1].residual += flow;
    }
  }
  std::vector<bool> side;
  for (const int edge : first) side.push_back(edge != kNoPath);
  side[sink] = true;
  return side;
}

}  // namespace kiln::gradient
