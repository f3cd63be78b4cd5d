// Each forward stage is an edge whose capacity is the traffic of keeping it. The source feeds the
// stages that cannot be computed again, and those that the backward pass reads feed the sink.
// Pointwise work is taken to be free, since it fuses into its readers.

#include "dsl/gradient/cut.h"

#include <kiln/buffer.h>

#include <algorithm>
#include <limits>
#include <set>

#include "dsl/gradient/max_flow.h"

namespace kiln::gradient {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
// A reduction of no more terms than this is written out, and costs what a map does.
constexpr double kShortestReduction = 4;

bool can_recompute(const Graph& graph, const Stage& stage) {
  if (stage.kind == Kind::map || stage.pairwise || stage.values) return true;
  const auto is_constant = [&](int index) { return !contains(graph.extent(index), Op::size); };
  return stage.kind == Kind::reduction && std::ranges::all_of(stage.bound, is_constant) &&
         graph.typical_count(stage.bound) <= kShortestReduction;
}

double traffic(const Graph& graph, int number) {
  const Stage& stage = graph.stages[number];
  if (stage.pairwise || (stage.kind == Kind::map && stage.indices.size() > kMaxRank)) return kNever;
  // An argument is in memory anyway, so it is only read. Anything else is written first.
  const bool is_argument = stage.kind == Kind::input || has(graph.outputs, number);
  return graph.typical_count(stage.indices) * static_cast<double>(size_of(stage.type)) *
         (is_argument ? 1 : 2);
}

Numbers minimum_cut(const Graph& graph, const Gradients& gradients) {
  const int count = gradients.first;
  const int source = 2 * count;
  const int sink = source + 1;
  const auto entry = [](int stage) { return 2 * stage; };
  const auto exit = [](int stage) { return 2 * stage + 1; };

  Network network(sink + 1);
  const std::vector<bool> needed = graph.needed(gradients.results);
  for (int stage = 0; stage < graph.size(); ++stage) {
    if (!needed[stage]) continue;
    const bool is_forward = stage < count;
    if (is_forward) network.connect(entry(stage), exit(stage), traffic(graph, stage));
    if (is_forward && !can_recompute(graph, graph.stages[stage])) {
      network.connect(source, entry(stage), kNever);
      continue;
    }
    for (const int operand : graph.sources(stage)) {
      if (operand < count) network.connect(exit(operand), is_forward ? entry(stage) : sink, kNever);
    }
  }
  const std::vector<bool> is_backward = std::move(network).sink_side(source, sink);
  Numbers kept;
  for (int stage = 0; stage < count; ++stage) {
    if (!is_backward[entry(stage)] && is_backward[exit(stage)] && !graph.stages[stage].values)
      kept.push_back(stage);
  }
  return kept;
}

void add_sizes(std::set<int>& sizes, const Exprs& roots) {
  ir::for_each_node(roots, [&](const Expr& node) {
    if (node->op == Op::size) sizes.insert(number_of(node));
  });
}

// The sizes of the backward program that are not plainly an extent of one of its inputs.
std::set<int> open_sizes(const Graph& graph, const Gradients& gradients, const Numbers& kept) {
  std::set<int> sizes;
  const Numbers inputs = joined(kept, gradients.seeds);
  const std::vector<bool> needed = graph.needed(joined(gradients.results, inputs), kept);
  for (int number = 0; number < graph.size(); ++number) {
    if (!needed[number]) continue;
    add_sizes(sizes, graph.shape(number));
    if (has(kept, number)) continue;
    add_sizes(sizes, graph.stages[number].expressions());
    for (const int index : graph.stages[number].bound) add_sizes(sizes, {graph.extent(index)});
  }
  for (const ir::SizeFact& fact : graph.facts) add_sizes(sizes, {fact.condition});
  for (const int input : inputs) {
    for (const Expr& extent : graph.shape(input)) {
      if (extent->op == Op::size) sizes.erase(number_of(extent));
    }
  }
  return sizes;
}

}  // namespace

Numbers stages_to_keep(const Graph& graph, const Gradients& gradients) {
  Numbers kept = minimum_cut(graph, gradients);
  // An argument may be needed for its shape alone. The smallest go first.
  Numbers arguments = joined(graph.inputs, graph.outputs);
  std::ranges::stable_sort(arguments, {}, [&](int stage) { return traffic(graph, stage); });
  for (const bool plain : {true, false}) {
    std::set<int> open = open_sizes(graph, gradients, kept);
    for (const int argument : without(arguments, kept)) {
      Exprs shape = graph.shape(argument);
      if (plain) std::erase_if(shape, [](const Expr& extent) { return extent->op != Op::size; });
      std::set<int> given;
      add_sizes(given, shape);
      if (std::ranges::find_first_of(given, open) == given.end()) continue;
      kept.push_back(argument);
      open = open_sizes(graph, gradients, kept);
    }
  }
  std::ranges::sort(kept);
  return kept;
}

}  // namespace kiln::gradient
