#include "graph/online_merge.h"

#include <algorithm>

#include "graph/combiners.h"
#include "graph/guards.h"
#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

class MergeBuilder {
 public:
  MergeBuilder(const Graph& graph, int root, const std::function<bool(int)>& is_online)
      : graph_(graph),
        root_(root),
        is_online_(is_online),
        facts_(facts_of(std::span(graph.stages[root].axes).first(graph.stages[root].rank()))) {}

  std::optional<OnlineMerge> run() {
    const Stage& stage = graph_.stages[root_];
    for (const auto& [tensor, value] : stage.results)
      merge_.results.push_back({tensor, merged(value, root_, identity(stage.rank()))});
    return is_possible_ ? std::optional(std::move(merge_)) : std::nullopt;
  }

 private:
  // A result of `stage` at a position, in terms of the merge's accumulators.
  Expr merged(const Expr& value, int stage, const std::vector<Expr>& position) {
    const auto rule = [&](const Expr& node) {
      if (node->op == Op::accumulator)
        return accumulator(component_for({stage, static_cast<int>(node->value), position}),
                           node->type);
      const int producer = node->op == Op::read ? graph_.tensors[node->value].producer : -1;
      if (producer < 0 || !is_online_(producer)) return Expr();
      is_possible_ &=
          std::ranges::all_of(node->operands, ir::is_data_free) && is_safe(node, graph_, facts_);
      return merged(graph_.value_of(static_cast<int>(node->value)), producer, node->operands);
    };
    return ir::Rewriter(rule)(ir::substituting(position)(value));
  }

  int component_for(const OnlineMerge::State& state) {
    const auto known = std::ranges::find(merge_.states, state);
    if (known != merge_.states.end()) return static_cast<int>(known - merge_.states.begin());
    const Reduction& reduction = graph_.stages[state.stage].reduction;
    const Component& own = reduction.components[state.component];
    const Op op = own.merge->op;
    is_possible_ &= merges_by(op, reduction, state.component);
    const Expr repair = own.repair ? ir::substituting(state.position)(own.repair) : Expr();
    const Expr maximum = repair ? find_all(Op::previous, {&repair, 1}).at(0)[0] : Expr();
    const int top =
        repair ? component_for({graph_.tensors[maximum->value].producer, 0, maximum->operands}) : 0;

    const auto number = static_cast<int>(merge_.states.size());
    const DType type = own.merge->type;
    const auto side = [&](Expr (*of)(int, DType)) {
      if (!repair) return of(number, type);
      const Expr factor = ir::replacing(Op::read, [&](const Expr&) {
        return merge_.reduction.components[top].merge;
      })(ir::replacing(Op::previous, [&](const Expr&) { return of(top, maximum->type); })(repair));
      return of(number, type) * cast(type, factor);
    };
    const Expr join = is_possible_ ? ir::make(op, type, {side(earlier), side(later)}) : own.merge;
    merge_.states.push_back(state);
    merge_.reduction.components.push_back({{}, cast(type, own.initial), join, join});
    return number;
  }

  const Graph& graph_;
  int root_;
  const std::function<bool(int)>& is_online_;
  ir::Facts facts_;
  OnlineMerge merge_;
  bool is_possible_ = true;
};

}  // namespace

std::optional<OnlineMerge> merge_of_parts(const Graph& graph, int root,
                                          const std::function<bool(int)>& is_online) {
  return MergeBuilder(graph, root, is_online).run();
}

}  // namespace kiln::graph
