#include "parts/clusters.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <queue>
#include <ranges>
#include <set>
#include <unordered_map>

#include "graph/common_reductions.h"
#include "parts/depth_first.h"

namespace kiln::parts {
namespace {

// With more readers that are products, a tensor serves several layers, as an encoder's output does.
constexpr int kMostProductsOfOneLayer = 4;
// A search for a skip connection that meets this many tensors has found a long one.
constexpr std::size_t kLongestSearch = 1000;
constexpr double kLeastBulk = 32 << 20;

class DisjointSets {
 public:
  explicit DisjointSets(int count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }
  int find(int item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void unite(int a, int b) { parents_[find(a)] = find(b); }

 private:
  std::vector<int> parents_;
};

// Finds the tensors that go through memory whatever the planner does.
class Boundaries {
 public:
  explicit Boundaries(const Dataflow& flow) : flow_(flow) {
    for (int input = 0; input < flow.program.input_count; ++input) bulk_ += flow.nodes[input].bytes;
    for (const ir::OutputInfo& output : flow.program.outputs)
      bulk_ += flow.nodes[output.tensor].bytes;
    bulk_ = std::max(4 * bulk_, kLeastBulk);
  }

  [[nodiscard]] std::vector<int> consumers_to_join(int tensor) const {
    const Node& node = flow_.nodes[tensor];
    // The planner fuses a tensor that dwarfs the arguments, since it may not fit in memory.
    if (node.consumers.size() == 1 || node.bytes > bulk_) return node.consumers;
    const auto is_product = [&](int consumer) { return flow_.nodes[consumer].is_product; };
    if (std::ranges::count_if(node.consumers, is_product) > kMostProductsOfOneLayer) return {};
    std::vector<int> near = near_consumers(node);
    if (near.size() == node.consumers.size()) return near;
    // A product that is saved for a backward pass keeps its activation function.
    if (node.is_product && near.size() == 1 && flow_.is_epilogue(near.front(), tensor)) return near;
    return {};
  }

 private:
  // Leaves out those that also depend on it by way of a product, as the sum of a residual block
  // does.
  [[nodiscard]] std::vector<int> near_consumers(const Node& node) const {
    int deepest = 0;
    for (const int consumer : node.consumers)
      deepest = std::max(deepest, flow_.nodes[consumer].depth);
    // Each tensor, and whether a product comes before it on the way.
    std::vector<std::pair<int, bool>> pending;
    for (const int consumer : node.consumers) pending.emplace_back(consumer, false);
    std::set seen(pending.begin(), pending.end());
    while (!pending.empty() && seen.size() < kLongestSearch) {
      const auto [tensor, after_product] = pending.back();
      pending.pop_back();
      const bool passed = after_product || flow_.nodes[tensor].is_product;
      for (const int next : flow_.nodes[tensor].consumers) {
        if (flow_.nodes[next].depth <= deepest && seen.emplace(next, passed).second)
          pending.emplace_back(next, passed);
      }
    }
    std::vector<int> near = node.consumers;
    std::erase_if(near, [&](int consumer) {
      return seen.contains({consumer, true}) ||
             (!pending.empty() && flow_.nodes[consumer].depth > node.depth + 1);
    });
    return near;
  }

  const Dataflow& flow_;
  double bulk_ = 0;
};

// Which sets must run before which. Each is known by its representative.
struct Precedence {
  Precedence(const Dataflow& flow, DisjointSets& sets) : earlier(flow.size()), later(flow.size()) {
    const auto add = [&](int first, int second) {
      if (!flow.is_owned(first) || sets.find(first) == sets.find(second)) return;
      earlier[sets.find(second)].push_back(sets.find(first));
      later[sets.find(first)].push_back(sets.find(second));
    };
    for (int tensor = 0; tensor < flow.size(); ++tensor) {
      for (const int consumer : flow.nodes[tensor].consumers) add(tensor, consumer);
    }
    // An input is read before an output in place overwrites it.
    for (const ir::OutputInfo& output : flow.program.outputs) {
      if (output.in_place < 0) continue;
      for (const int reader : flow.nodes[output.in_place].consumers) add(reader, output.tensor);
    }
  }

  std::vector<std::vector<int>> earlier;
  std::vector<std::vector<int>> later;
};

// Sets that wait for each other become one. This is Kosaraju's algorithm.
void unite_cycles(const Dataflow& flow, DisjointSets& sets) {
  const Precedence precedence(flow, sets);
  std::vector<int> finished;
  DepthFirst forward([&](int set) { return std::span(precedence.later[set]); });
  for (int set = 0; set < flow.size(); ++set)
    forward.from(set, [&](int reached) { finished.push_back(reached); });
  DepthFirst backward([&](int set) { return std::span(precedence.earlier[set]); });
  for (const int set : std::views::reverse(finished))
    backward.from(set, [&](int reached) { sets.unite(reached, set); });
}

// What is constant stays apart, so that it runs when the constants are bound.
void unite_light_regions(const Dataflow& flow, int heaviest, DisjointSets& sets) {
  std::vector<int> weights(flow.nodes.back().region + 1);
  for (const Node& node : flow.nodes) weights[node.region] += node.weight;
  std::map<std::pair<int, bool>, int> firsts;
  for (int tensor = 0; tensor < flow.size(); ++tensor) {
    const Node& node = flow.nodes[tensor];
    if (flow.is_owned(tensor) && weights[node.region] <= heaviest)
      sets.unite(tensor, firsts.try_emplace({node.region, node.is_constant}, tensor).first->second);
  }
}

// In the program's order, except that a set which no other needs runs as soon as it can. What it
// reads is then still in the caches, and need not be kept.
std::vector<Cluster> in_running_order(const Dataflow& flow, DisjointSets& sets) {
  std::vector<Cluster> members(flow.size());
  for (int tensor = 0; tensor < flow.size(); ++tensor) {
    if (flow.is_owned(tensor)) members[sets.find(tensor)].push_back(tensor);
  }
  const Precedence precedence(flow, sets);
  std::priority_queue<std::tuple<int, bool, int, int>> ready;
  std::vector<std::size_t> arrived(flow.size());
  const auto offer = [&](int set) {
    if (!members[set].empty() && arrived[set] == precedence.earlier[set].size())
      ready.emplace(-flow.nodes[set].region, precedence.later[set].empty(), -members[set].back(),
                    set);
  };
  for (int set = 0; set < flow.size(); ++set) offer(set);

  std::vector<Cluster> clusters;
  while (!ready.empty()) {
    const int set = std::get<3>(ready.top());
    ready.pop();
    clusters.push_back(members[set]);
    for (const int next : precedence.later[set]) {
      ++arrived[next];
      offer(next);
    }
  }
  return clusters;
}

}  // namespace

std::vector<std::vector<int>> inseparable_sets(const Dataflow& flow, const CutOptions& options) {
  std::vector<std::vector<int>> sets = options.together;
  for (std::vector<int>& set : sets)
    std::erase_if(set, [&](int tensor) { return !flow.is_owned(tensor); });

  // A recomputed reduction need not be with the original, but joint sums may share its copies.
  std::array<std::unordered_map<ir::Expr, int>, 2> firsts;
  for (int tensor = 0; tensor < flow.size(); ++tensor) {
    if (tensor > 0 && flow.nodes[tensor].region != flow.nodes[tensor - 1].region) firsts = {};
    auto& first_with = firsts[flow.program.tensors[tensor].recompute ? 1 : 0];
    for (const ir::Expr& reduction : flow.nodes[tensor].reductions) {
      const int first =
          first_with.try_emplace(graph::key_of(reduction, flow.program), tensor).first->second;
      if (first != tensor) sets.push_back({first, tensor});
    }
  }
  return sets;
}

std::vector<Cluster> form_clusters(const Dataflow& flow,
                                   const std::vector<std::vector<int>>& inseparable, int heaviest) {
  DisjointSets sets(flow.size());
  for (const std::vector<int>& set : inseparable) {
    for (const int tensor : set) sets.unite(tensor, set.front());
  }
  const Boundaries boundaries(flow);
  for (int tensor = 0; tensor < flow.size(); ++tensor) {
    if (!flow.is_owned(tensor)) continue;
    for (const int consumer : boundaries.consumers_to_join(tensor)) {
      if (flow.nodes[consumer].is_constant == flow.nodes[tensor].is_constant &&
          flow.nodes[consumer].region == flow.nodes[tensor].region)
        sets.unite(tensor, consumer);
    }
  }
  unite_light_regions(flow, heaviest, sets);
  unite_cycles(flow, sets);
  return in_running_order(flow, sets);
}

}  // namespace kiln::parts
