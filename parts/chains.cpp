#include "parts/chains.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>
#include <tuple>
#include <unordered_map>

#include "parts/depth_first.h"

namespace kiln::parts {
namespace {

// A piece may be some times too heavy, if that is where far fewer bytes cross: past the scores of
// attention, say.
constexpr std::int64_t kMostStretch = 3;
constexpr double kStretchGain = 1.5;

// The place between two neighbours in a cluster.
struct Gap {
  /// What would have to be stored, with more for what need not have been.
  double bytes = 0;
  /// How many rules forbid a cut.
  int bans = 0;
  /// Of all that precedes it.
  std::int64_t weight = 0;
};

// Each after its producers, of which the deepest comes first. So what hangs on the side of a chain
// is computed just before it is needed, whichever operand it is, and what leaves it as soon as it
// can be.
std::vector<int> along_the_chain(const Dataflow& flow, const Cluster& cluster) {
  std::unordered_map<int, std::vector<int>> producers;
  for (const int tensor : cluster) {
    std::vector<int>& own = producers[tensor];
    std::ranges::copy_if(flow.nodes[tensor].producers, std::back_inserter(own),
                         [&](int producer) { return producers.contains(producer); });
    std::ranges::stable_sort(own, std::greater(), [&](int n) { return flow.nodes[n].depth; });
  }
  const auto producers_of = [&](int tensor) { return std::span(producers.at(tensor)); };
  std::vector<int> spine;
  DepthFirst(producers_of)
      .from(std::ranges::max(cluster, {}, [&](int n) { return flow.nodes[n].depth; }),
            [&](int reached) { spine.push_back(reached); });

  // The last place on the spine that each tensor needs, and the ends that wait for each place.
  std::unordered_map<int, std::size_t> ready;
  for (std::size_t place = 0; place < spine.size(); ++place) ready[spine[place]] = place;
  std::vector<std::vector<int>> ends(spine.size());
  for (const int tensor : cluster) {
    std::size_t& own = ready[tensor];
    for (const int producer : producers.at(tensor)) own = std::max(own, ready.at(producer));
    const auto is_member = [&](int consumer) { return producers.contains(consumer); };
    if (std::ranges::none_of(flow.nodes[tensor].consumers, is_member)) ends[own].push_back(tensor);
  }

  std::vector<int> order;
  const auto append = [&](int reached) { order.push_back(reached); };
  DepthFirst walk(producers_of);
  for (std::size_t place = 0; place < spine.size(); ++place) {
    walk.from(spine[place], append);
    for (const int end : ends[place]) walk.from(end, append);
  }
  return order;
}

// Gap n is before member n.
std::vector<Gap> gaps_of(const Dataflow& flow, std::span<const int> chain,
                         const std::vector<std::vector<int>>& inseparable) {
  // The gap after each member. For other tensors it is 0.
  std::unordered_map<int, int> after;
  for (int gap = 1; const int tensor : chain) after[tensor] = gap++;

  // First the changes from each gap to the next.
  std::vector<Gap> gaps(chain.size() + 1);
  const auto ban = [&](int first, int last) {
    if (first == 0 || first >= last) return;
    ++gaps[first].bans;
    --gaps[last].bans;
  };
  for (const std::vector<int>& set : inseparable) {
    for (const int tensor : set) {
      const auto [first, last] = std::minmax({after[set.front()], after[tensor]});
      ban(first, last);
    }
  }
  for (const ir::OutputInfo& output : flow.program.outputs) {
    if (output.in_place < 0) continue;
    for (const int reader : flow.nodes[output.in_place].consumers)
      ban(after[output.tensor], after[reader]);
  }
  for (const int tensor : chain) {
    const Node& node = flow.nodes[tensor];
    const int own = after[tensor];
    int last = own;
    for (const int consumer : node.consumers) last = std::max(last, after[consumer]);
    const bool is_fleeting =
        node.consumers.size() == 1 && flow.is_epilogue(node.consumers.front(), tensor);
    const double bytes = node.bytes * (is_fleeting ? 2 : 1);
    gaps[own].weight = node.weight;
    gaps[own].bytes += bytes;
    gaps[last].bytes -= bytes;
  }
  std::partial_sum(gaps.begin(), gaps.end(), gaps.begin(), [](const Gap& a, const Gap& b) {
    return Gap{a.bytes + b.bytes, a.bans + b.bans, a.weight + b.weight};
  });
  return gaps;
}

}  // namespace

std::vector<Cluster> cut_chain(const Dataflow& flow, const Cluster& cluster,
                               const std::vector<std::vector<int>>& inseparable,
                               const Weights& weights) {
  const auto add_weight = [&](std::int64_t sum, int n) { return sum + flow.nodes[n].weight; };
  if (std::accumulate(cluster.begin(), cluster.end(), std::int64_t{0}, add_weight) <=
      weights.heaviest_piece)
    return {cluster};

  const std::vector<int> chain = along_the_chain(flow, cluster);
  const std::vector<Gap> gaps = gaps_of(flow, chain, inseparable);
  const auto count = static_cast<int>(cluster.size());
  std::vector<Cluster> pieces;
  for (int start = 0; start < count;) {
    const auto weight_to = [&](int gap) { return gaps[gap].weight - gaps[start].weight; };
    const auto rank = [&](int gap) {
      return std::tuple(
          gaps[gap].bytes * (weight_to(gap) > weights.heaviest_piece ? kStretchGain : 1),
          -flow.nodes[chain[gap]].weight, -gap);
    };
    std::optional<int> best;
    for (int gap = start + 1; gap < count && weight_to(count) > weights.heaviest_piece; ++gap) {
      if (best && weight_to(gap) > kMostStretch * weights.heaviest_piece) break;
      if (gaps[gap].bans == 0 && weight_to(gap) >= weights.lightest_piece &&
          (!best || rank(gap) < rank(*best)))
        best = gap;
    }
    const int end = best.value_or(count);
    std::ranges::sort(pieces.emplace_back(chain.begin() + start, chain.begin() + end));
    start = end;
  }
  return pieces;
}

}  // namespace kiln::parts
