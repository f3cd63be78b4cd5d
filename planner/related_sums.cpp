#include "planner/related_sums.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_map>

#include "graph/combiners.h"
#include "graph/common_reductions.h"
#include "graph/unit_axes.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::planner {
namespace {

using Consumers = std::vector<std::vector<int>>;

bool is_plain(const Stage& stage) {
  return stage.is_live() && !stage.pinned && stage.is_in_order() && stage.scan_axis() < 0 &&
         stage.running_max < 0;
}

bool is_float_sum(const Stage& stage) {
  return is_plain(stage) && stage.reduction.components.size() == 1 &&
         graph::merges_by(Op::add, stage.reduction, 0) &&
         is_float(stage.reduction.components[0].merge->type);
}

std::set<int> axes_in(const AxisMap& axes) {
  std::set<int> all(axes.begin(), axes.end());
  all.erase(-1);
  return all;
}

// The sum's axis for each dimension, if `read` covers its tensor with distinct ones. `outer` is the
// same for the stage that has the read.
std::optional<AxisMap> axes_of(const Graph& graph, const Expr& read, const AxisMap& outer,
                               const Stage& sum) {
  AxisMap axes;
  const Stage& stage = graph.stages[read->value];
  for (int n = 0; n < stage.rank(); ++n) {
    const int axis = read[n]->op == Op::index ? outer[read[n]->value] : -1;
    if (is_unit(stage.axes[n])) {
      axes.push_back(-1);
    } else if (axis < 0 || sum.axes[axis].extent != stage.axes[n].extent ||
               std::ranges::count(axes, axis) > 0) {
      return std::nullopt;
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

// Those that move with all of the sum's reduced axes, and with a free one.
std::map<int, AxisMap> producers_of(const Graph& graph, const Stage& sum) {
  const auto is_pairwise = [&](const std::set<int>& axes) {
    for (int axis = sum.rank(); axis < sum.axis_count(); ++axis) {
      if (!axes.contains(axis) && !is_unit(sum.axes[axis])) return false;
    }
    return !axes.empty() && *axes.begin() < sum.rank() && *axes.rbegin() >= sum.rank();
  };
  AxisMap own(sum.axes.size());
  std::iota(own.begin(), own.end(), 0);
  std::vector<std::pair<std::vector<Expr>, AxisMap>> pending = {{sum.elements(), own}};
  std::map<int, AxisMap> producers;
  while (!pending.empty()) {
    const auto [roots, outer] = std::move(pending.back());
    pending.pop_back();
    for (const Expr& read : reads_in(roots)) {
      const auto number = static_cast<int>(read->value);
      const Stage& stage = graph.stages[number];
      if (!is_plain(stage) || graph.is_output(number) || producers.contains(number)) continue;
      const std::optional<AxisMap> axes = axes_of(graph, read, outer, sum);
      if (!axes || !is_pairwise(axes_in(*axes))) continue;
      producers.emplace(number, *axes);
      if (!stage.has_reduction()) pending.emplace_back(stage.expressions(), *axes);
    }
  }
  return producers;
}

std::vector<int> epilogue_of(const Graph& graph, const Consumers& consumers, int number) {
  std::vector<int> epilogue;
  while (consumers[number].size() == 1) {
    const int next = consumers[number][0];
    const Stage& stage = graph.stages[next];
    const auto is_at_hand = [&](int other) { return other == number || graph.is_input(other); };
    if (!is_plain(stage) || stage.has_reduction() ||
        !std::ranges::all_of(graph.producers(next), is_at_hand))
      break;
    epilogue.push_back(number = next);
  }
  return epilogue;
}

// The producers that are as wide as their sum's product, and that only `sums` need.
std::set<int> private_producers(const Graph& graph, const Consumers& consumers,
                                const RelatedSums& sums) {
  std::set<int> candidates;
  std::set<int> readers;
  for (const RelatedSum& sum : sums) {
    readers.insert(sum.stage);
    for (const auto& [number, axes] : sum.producers) {
      if (axes_in(axes) == axes_in(sum.product_axes)) candidates.insert(number);
    }
  }
  std::set<int> found;
  for (const int number : std::views::reverse(candidates)) {
    if (!std::ranges::all_of(consumers[number], [&](int next) { return readers.contains(next); }))
      continue;
    found.insert(number);
    if (!graph.stages[number].has_reduction()) readers.insert(number);
  }
  return found;
}

// A product that something else needs has to be stored, and then there is nothing to gain.
RelatedSums with_private_products(const Graph& graph, const Consumers& consumers,
                                  RelatedSums sums) {
  for (std::size_t dropped = 1; dropped > 0;) {
    const std::set<int> own = private_producers(graph, consumers, sums);
    dropped =
        std::erase_if(sums, [&](const RelatedSum& sum) { return !own.contains(sum.product); });
  }
  return sums;
}

AxisMap axes_in_root(const Graph& graph, const RelatedSum& sum, const RelatedSum& root) {
  AxisMap axes(graph.stages[sum.stage].axes.size(), -1);
  for (std::size_t n = 0; n < sum.product_axes.size(); ++n) {
    if (sum.product_axes[n] >= 0) axes[sum.product_axes[n]] = root.product_axes[n];
  }
  return axes;
}

// The root's axes along which a sum is reduced.
std::set<int> reduced_axes(const Graph& graph, const RelatedSum& sum, const RelatedSum& root) {
  const AxisMap axes = axes_in_root(graph, sum, root);
  return axes_in({axes.begin() + graph.stages[sum.stage].rank(), axes.end()});
}

// Puts dimension `order[n]` in place n.
void transpose(Stage& stage, graph::Tensor& tensor, std::span<const int> order) {
  const std::vector<Axis> axes = stage.axes;
  std::vector<Expr> renamed(order.size());
  for (int n = 0; n < std::ssize(order); ++n) {
    renamed[order[n]] = ir::index(n);
    stage.axes[n] = axes[order[n]];
    tensor.shape[n] = stage.axes[n].extent;
  }
  stage.rewrite(ir::substituting(renamed));
  stage.position = graph::identity(stage.rank());
  stage.simplify();
}

Expr key_of(Stage stage) {
  stage.rewrite([&](const Expr& expr) { return at_origin(stage, expr); });
  return graph::key_of(stage, stage.results[0].value, false).key;
}

}  // namespace

bool RelatedSum::includes(int number) const {
  return number == stage || std::ranges::count(epilogue, number) > 0;
}

std::vector<RelatedSums> find_related_sums(const Graph& graph) {
  const Consumers consumers = graph.consumers();
  std::unordered_map<Expr, std::size_t> list_of_product;
  std::vector<RelatedSums> lists;
  for (int number = 0; number < graph.size(); ++number) {
    if (!is_float_sum(graph.stages[number])) continue;
    RelatedSum sum{number, epilogue_of(graph, consumers, number),
                   producers_of(graph, graph.stages[number])};
    for (const auto& [producer, axes] : sum.producers) {
      const Stage& product = graph.stages[producer];
      if (!product.has_reduction()) continue;
      const auto [key, dimensions] = graph::key_of(product, ir::truth(true), true);
      const auto [entry, is_new] = list_of_product.emplace(key, lists.size());
      RelatedSums& list = is_new ? lists.emplace_back() : lists[entry->second];
      if (!list.empty() && list.back().stage == number) continue;
      list.push_back(sum);
      list.back().product = producer;
      for (const int dimension : dimensions) list.back().product_axes.push_back(axes[dimension]);
    }
  }
  // A sum may read several products. Sharing one that has copies saves the most.
  std::ranges::stable_sort(lists, std::greater(), [](const RelatedSums& list) {
    std::set<int> copies;
    for (const RelatedSum& sum : list) copies.insert(sum.product);
    return std::pair(copies.size(), list.size());
  });
  std::set<int> taken;
  for (RelatedSums& list : lists) {
    std::erase_if(list, [&](const RelatedSum& sum) { return taken.contains(sum.stage); });
    list = with_private_products(graph, consumers, std::move(list));
    if (list.size() < 2) list.clear();
    for (const RelatedSum& sum : list) taken.insert(sum.stage);
  }
  std::erase_if(lists, [](const RelatedSums& list) { return list.empty(); });
  return lists;
}

std::optional<JointSums> join(const Graph& graph, RelatedSums sums, int root) {
  const RelatedSum host = *std::ranges::find(sums, root, &RelatedSum::stage);
  // A sum runs along the root's reduced axes, or else along one of its free ones. That has to be
  // the same one for all, since only one axis can be split.
  std::set<int> crossing;
  std::erase_if(sums, [&](const RelatedSum& sum) {
    const std::set<int> axes = reduced_axes(graph, sum, host);
    if (axes == reduced_axes(graph, host, host)) return false;
    if (axes.size() != 1 || *axes.begin() >= graph.stages[root].rank()) return true;
    if (crossing.empty()) crossing = axes;
    return axes != crossing;
  });
  const Consumers consumers = graph.consumers();
  sums = with_private_products(graph, consumers, std::move(sums));
  // Those that cross come late, since the others can take their terms straight from registers.
  std::ranges::stable_sort(sums, {}, [&](const RelatedSum& sum) {
    return std::pair(sum.stage == root, reduced_axes(graph, sum, host) == crossing);
  });
  if (sums.size() < 2 || sums.back().stage != root) return std::nullopt;

  JointSums joint;
  const std::set<int> shared = private_producers(graph, consumers, sums);
  for (const RelatedSum& sum : sums) {
    const AxisMap axes = axes_in_root(graph, sum, host);
    joint.sums.push_back({sum.stage, sum.epilogue, axes});
    joint.has_copies |= sum.product != host.product;
    for (auto [number, dimensions] : sum.producers) {
      for (int& axis : dimensions) axis = axis < 0 ? axis : axes[axis];
      if (shared.contains(number)) joint.shared.emplace(number, std::move(dimensions));
    }
  }
  return joint;
}

int best_root(const Graph& graph, const RelatedSums& sums) {
  const auto alike = [&](const RelatedSum& root) {
    const auto count = std::ranges::count_if(sums, [&](const RelatedSum& sum) {
      return reduced_axes(graph, sum, root) == reduced_axes(graph, root, root);
    });
    return std::pair(count, reduced_axes(graph, root, root).size());
  };
  return std::ranges::max_element(sums, {}, alike)->stage;
}

Graph share_producers(Graph graph, const JointSums& joint) {
  // For each shared producer: the one that stays, and its old dimensions in their new order.
  std::map<int, std::pair<int, std::vector<int>>> moved;
  const auto redirect = [&](Stage& stage) {
    stage.rewrite(ir::replacing(Op::read, [&](const Expr& read) {
      const auto found = moved.find(static_cast<int>(read->value));
      if (found == moved.end()) return Expr();
      std::vector<Expr> position;
      for (const int dimension : found->second.second) position.push_back(read[dimension]);
      return graph.read(found->second.first, std::move(position));
    }));
  };
  std::unordered_map<Expr, int> first_of_key;
  for (const auto& [number, axes] : joint.shared) {
    Stage& stage = graph.stages[number];
    std::vector<int> order(axes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&axes = axes](int dimension) { return axes[dimension]; });
    redirect(stage);
    transpose(stage, graph.tensors[number], order);
    const int first = first_of_key.emplace(key_of(stage), number).first->second;
    if (first != number) stage.results.clear();
    moved.emplace(number, std::pair(first, std::move(order)));
  }
  for (const JointSums::Sum& sum : joint.sums) redirect(graph.stages[sum.stage]);
  return graph;
}

}  // namespace kiln::planner
