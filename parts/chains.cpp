#include "parts/chains.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <tuple>

namespace kiln::parts {
namespace {

// The place between two neighbours in a cluster.
struct Gap {
  /// What would have to be stored, with more for what need not have been.
  double bytes = 0;
  /// How many rules forbid a cut.
  int bans = 0;
  /// Of all that precedes it.
  std::int64_t weight = 0;
};

// Whether it reads `source` only at its own indices, and so could run in that one's registers.
bool is_epilogue(const Dataflow& flow, int tensor, int source) {
  const ir::TensorInfo& info = flow.program.tensors[tensor];
  if (info.kind != ir::TensorKind::map || !flow.nodes[tensor].reductions.empty()) return false;
  bool is_pointwise = true;
  ir::for_each_node(info.value, [&](const ir::Expr& node) {
    if (node->op != ir::Op::read || node->value != source) return;
    is_pointwise &= std::ranges::all_of(node->operands,
                                        [](const ir::Expr& e) { return e->op == ir::Op::index; });
  });
  return is_pointwise;
}

// Gap n is before member n.
std::vector<Gap> gaps_of(const Dataflow& flow, const Cluster& cluster,
                         const std::vector<std::vector<int>>& inseparable) {
  const auto is_member = [&](int tensor) { return std::ranges::binary_search(cluster, tensor); };
  const auto after = [&](int tensor) {
    return std::ranges::upper_bound(cluster, tensor) - cluster.begin();
  };
  // First the changes from each gap to the next.
  std::vector<Gap> gaps(cluster.size() + 1);
  const auto ban = [&](int first, int last) {
    if (first >= last || !is_member(first) || !is_member(last)) return;
    ++gaps[after(first)].bans;
    --gaps[after(last)].bans;
  };
  for (const std::vector<int>& set : inseparable) {
    if (!set.empty()) ban(std::ranges::min(set), std::ranges::max(set));
  }
  for (const ir::OutputInfo& output : flow.program.outputs) {
    if (output.in_place < 0) continue;
    for (const int reader : flow.nodes[output.in_place].consumers) ban(output.tensor, reader);
  }
  for (const int tensor : cluster) {
    const Node& node = flow.nodes[tensor];
    gaps[after(tensor)].weight = node.weight;
    int last = tensor;
    for (const int consumer : node.consumers) last = is_member(consumer) ? consumer : last;
    const bool is_fleeting = node.consumers.size() == 1 && is_epilogue(flow, last, tensor);
    const double bytes = node.bytes * (is_fleeting ? 2 : 1);
    gaps[after(tensor)].bytes += bytes;
    gaps[after(last)].bytes -= bytes;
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

  const std::vector<Gap> gaps = gaps_of(flow, cluster, inseparable);
  const auto count = static_cast<int>(cluster.size());
  const auto rank = [&](int gap) {
    return std::tuple(gaps[gap].bytes, -flow.nodes[cluster[gap]].weight, -gap);
  };
  std::vector<Cluster> pieces;
  for (int start = 0; start < count;) {
    const auto weight_to = [&](int gap) { return gaps[gap].weight - gaps[start].weight; };
    std::optional<int> best;
    for (int gap = start + 1; gap < count && weight_to(count) > weights.heaviest_piece; ++gap) {
      if (best && weight_to(gap) > weights.heaviest_piece) break;
      if (gaps[gap].bans == 0 && weight_to(gap) >= weights.lightest_piece &&
          (!best || rank(gap) < rank(*best)))
        best = gap;
    }
    const int end = best.value_or(count);
    pieces.emplace_back(cluster.begin() + start, cluster.begin() + end);
    start = end;
  }
  return pieces;
}

}  // namespace kiln::parts
