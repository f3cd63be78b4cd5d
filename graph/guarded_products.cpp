#include "graph/guarded_products.h"

#include "graph/combiners.h"
#include "graph/contraction.h"
#include "graph/guards.h"
#include "graph/masks.h"
#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

// A guard is not worth lifting if it is made from the inputs in more steps than this.
constexpr int kDeepestGuard = 8;

bool is_unordered_sum(const Stage& stage, int component) {
  return stage.is_live() && stage.scan_axis() < 0 && merges_by(Op::add, stage.reduction, component);
}

Expr guarded(const Expr& condition, const Expr& product) {
  return where(condition, product, ir::number(0, product->type));
}

Expr relaxed_term(const Expr& condition, const Expr& product) {
  return guarded(either(equal(product, product), condition), product);
}

// The condition with the maps that it reads written out, or nothing if it needs more than maps.
Expr from_inputs(const Graph& graph, Expr condition) {
  for (int depth = 0; depth < kDeepestGuard; ++depth) {
    bool possible = true;
    const Expr expanded = ir::replacing(Op::read, [&](const Expr& read) {
      const auto tensor = static_cast<int>(read->value);
      if (graph.is_input(tensor)) return Expr();
      const Stage& stage = graph.stages[graph.tensors[tensor].producer];
      const bool is_map = !stage.has_reduction() && !stage.pinned && stage.is_in_order();
      possible &= is_map;
      return is_map ? ir::substituting(read->operands)(graph.value_of(tensor)) : Expr();
    })(condition);
    if (!possible) break;
    if (expanded == condition) return condition;
    condition = expanded;
  }
  return {};
}

}  // namespace

Graph relax_guards(Graph graph) {
  for (Stage& stage : graph.stages) {
    if (stage.reduction.components.size() != 1 || !is_unordered_sum(stage, 0)) continue;
    const Expr term = stage.reduction.components[0].element;
    if (!is_guarded_product(term) || !is_safe(term, graph, facts_of(stage.axes))) continue;
    Stage plain = stage;
    plain.reduction.components[0].element = term[1];
    if (are_among(conjuncts(term[0]), masks_of_terms(graph, plain), stage)) {
      stage.reduction.components[0].element = relaxed_term(term[0], term[1]);
    }
  }
  return graph;
}

Expr unguarded(const Expr& term) {
  if (!is_guarded_product(term)) return term;
  const Expr& first = term[0]->op == Op::logical_or ? term[0][0] : term[0];
  return first == equal(term[1], term[1]) ? term[1] : term;
}

Expr strictly_guarded(const Expr& term) {
  if (unguarded(term) == term || term[0]->op != Op::logical_or) return term;
  return guarded(term[0][1], term[1]);
}

std::vector<Expr> after_guarded_step(Reduction reduction, std::span<const Expr> state,
                                     std::vector<Expr> elements) {
  std::vector<Expr> guards(elements.size(), ir::truth(true));
  for (int n = 0; n < std::ssize(elements); ++n) {
    Expr& term = reduction.components[n].element;
    if (!is_guarded_product(term) || !merges_by(Op::add, reduction, n)) continue;
    term = Expr(term[1]);
    if (!is_guarded_product(elements[n])) continue;
    guards[n] = elements[n][0];
    elements[n] = Expr(elements[n][1]);
  }
  std::vector<Expr> next = after_step(reduction, state, elements);
  for (std::size_t n = 0; n < next.size(); ++n) next[n] = where(guards[n], next[n], state[n]);
  return next;
}

UnguardedGraph lift_guards(Graph graph) {
  std::vector<LiftedGuard> guards;
  for (int number = 0; number < graph.size(); ++number) {
    Stage& stage = graph.stages[number];
    for (int n = 0; n < std::ssize(stage.reduction.components); ++n) {
      const Expr term = stage.reduction.components[n].element;
      if (unguarded(term) == term || term[0]->op != Op::logical_or || !is_unordered_sum(stage, n))
        continue;
      const Expr condition = from_inputs(graph, term[0][1]);
      if (!condition) continue;
      stage.reduction.components[n].element = term[1];
      guards.push_back({number, n, condition});
    }
  }
  return {std::move(graph), std::move(guards)};
}

Graph restore_guards(Graph graph, std::span<const LiftedGuard> guards) {
  for (const auto& [stage, component, condition] : guards) {
    Expr& term = graph.stages[stage].reduction.components[component].element;
    term = relaxed_term(condition, term);
  }
  return graph;
}

}  // namespace kiln::graph
