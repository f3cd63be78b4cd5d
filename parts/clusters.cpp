#include "parts/clusters.h"

#include <algorithm>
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
  explicit Boundaries(const Dataflow& flow) : flow_(flow), depths_(flow.size()) {
    for (int tensor = 0; tensor < flow.size(); ++tensor) {
      for (const int producer : flow.nodes[tensor].producers)
        depths_[tensor] = std::max(depths_[tensor], depths_[producer] + 1);
      if (tensor < flow.program.input_count) bulk_ += flow.nodes[tensor].bytes;
    }
    for (const ir::OutputInfo& output : flow.program.outputs)
      bulk_ += flow.nodes[output.tensor].bytes;
    bulk_ = std::max(4 * bulk_, kLeastBulk);
  }

  // The planner fuses a tensor that dwarfs the arguments, if it can, since it may not fit in
  // memory.
  [[nodiscard]] bool contains(int tensor) const {
    const Node& node = flow_.nodes[tensor];
    const auto is_product = [&](int consumer) { return flow_.nodes[consumer].is_product; };
    return node.consumers.size() > 1 && node.bytes <= bulk_ &&
           (std::ranges::count_if(node.consumers, is_product) > kMostProductsOfOneLayer ||
            skips_a_product(node));
  }

 private:
  // Whether a consumer also depends on it by way of a product, as the sum of a residual block does.
  [[nodiscard]] bool skips_a_product(const Node& node) const {
    int deepest = 0;
    for (const int consumer : node.consumers) deepest = std::max(deepest, depths_[consumer]);
    // Each tensor, and whether a product comes before it on the way.
    std::vector<std::pair<int, bool>> pending;
    for (const int consumer : node.consumers) pending.emplace_back(consumer, false);
    std::set seen(pending.begin(), pending.end());
    while (!pending.empty() && seen.size() < kLongestSearch) {
      const auto [tensor, after_product] = pending.back();
      pending.pop_back();
      if (after_product && std::ranges::binary_search(node.consumers, tensor)) return true;
      const bool passed = after_product || flow_.nodes[tensor].is_product;
      for (const int next : flow_.nodes[tensor].consumers) {
        if (depths_[next] <= deepest && seen.emplace(next, passed).second)
          pending.emplace_back(next, passed);
      }
    }
    return !pending.empty();
  }

  const Dataflow& flow_;
  std::vector<int> depths_;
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

// In the program's order, except that a set which no other needs runs as soon as it can. What it
// reads is then still in the caches, and need not be kept.
std::vector<Cluster> in_running_order(const Dataflow& flow, DisjointSets& sets) {
  std::vector<Cluster> members(flow.size());
  for (int tensor = 0; tensor < flow.size(); ++tensor) {
    if (flow.is_owned(tensor)) members[sets.find(tensor)].push_back(tensor);
  }
  const Precedence precedence(flow, sets);
  std::priority_queue<std::tuple<bool, int, int>> ready;
  std::vector<std::size_t> arrived(flow.size());
  const auto offer = [&](int set) {
    if (!members[set].empty() && arrived[set] == precedence.earlier[set].size())
      ready.emplace(precedence.later[set].empty(), -members[set].back(), set);
  };
  for (int set = 0; set < flow.size(); ++set) offer(set);

  std::vector<Cluster> clusters;
  while (!ready.empty()) {
    const int set = std::get<2>(ready.top());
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

  std::unordered_map<ir::Expr, int> first_with;
  for (int tensor = 0; tensor < flow.size(); ++tensor) {
    if (flow.program.tensors[tensor].recompute) continue;
    for (const ir::Expr& reduction : flow.nodes[tensor].reductions) {
      const int first =
          first_with.try_emplace(graph::key_of(reduction, flow.program), tensor).first->second;
      if (first != tensor) sets.push_back({first, tensor});
    }
  }
  return sets;
}

std::vector<Cluster> form_clusters(const Dataflow& flow,
                                   const std::vector<std::vector<int>>& inseparable) {
  DisjointSets sets(flow.size());
  for (const std::vector<int>& set : inseparable) {
    for (const int tensor : set) sets.unite(tensor, set.front());
  }
  const Boundaries boundaries(flow);
  for (int tensor = 0; tensor < flow.size(); ++tensor) {
    if (!flow.is_owned(tensor) || boundaries.contains(tensor)) continue;
    const Node& node = flow.nodes[tensor];
    for (const int consumer : node.consumers) {
      if (flow.nodes[consumer].is_constant == node.is_constant) sets.unite(tensor, consumer);
    }
  }
  unite_cycles(flow, sets);
  return in_running_order(flow, sets);
}

}  // namespace kiln::parts
