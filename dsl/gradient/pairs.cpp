#include "dsl/gradient/pairs.h"

#include "dsl/gradient/scores.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

namespace kiln::gradient {
namespace {

bool is_square(const Graph& graph, const Stage& product) {
  const Expr term = graph.multiplication_in(product.value);
  for (const int row : without(product.indices, indices_in({term[1]}))) {
    const Expr extent = graph.extent(row);
    const auto is_equal = [&](int index) { return graph.extent(index) == extent; };
    const Numbers columns = without(product.indices, indices_in({term[0]}));
    if (contains(extent, Op::size) && std::ranges::any_of(columns, is_equal) &&
        std::ranges::none_of(product.bound, is_equal)) {
      return true;
    }
  }
  return false;
}

// With or without a mask round it.
bool is_exponential(const Graph& graph, int stage) {
  const Expr& value = graph.stages[stage].value;
  const bool is_masked = value->op == Op::where && value[1]->op == Op::read &&
                         graph.stages[number_of(value[1])].kind == Kind::map;
  return contains(is_masked ? graph.definition(value[1]) : value, Op::exp);
}

void mark_from(Graph& graph, int scores, const std::vector<Numbers>& readers) {
  const std::size_t rank = graph.stages[scores].indices.size();
  std::set<int> region = {scores};
  std::set<int> weights;
  bool has_softmax = false;
  // A reader comes after what it reads, so the loop reaches all that it inserts.
  for (const int member : region) {
    if (has(graph.outputs, member)) return;
    for (const int reader : readers[member]) {
      const Stage& stage = graph.stages[reader];
      if (stage.loop) return;
      if (stage.scope().size() > rank && is_guarded_product(stage.value)) {
        graph.stages[scores].has_excluded_pairs = true;
      }
      if (stage.kind == Kind::map && stage.indices.size() == rank) {
        region.insert(reader);
      } else if (graph.is_product(stage)) {
        weights.insert(member);
      } else if (stage.is(ir::ReductionKind::sum) && is_exponential(graph, member)) {
        has_softmax = true;
      }
    }
  }
  if (weights.empty() || !(has_softmax || is_square(graph, graph.stages[scores]))) return;
  const std::vector<bool> needed = graph.needed({weights.begin(), weights.end()});
  for (const int member : region) {
    graph.stages[member].pairwise |= needed[member];
    graph.stages[member].is_under_softmax |= needed[member] && has_softmax;
  }
}

int add_copy(Graph& graph, Stage stage, const std::string& suffix) {
  stage.name += suffix;
  stage.identity = 0;
  stage.internal = true;
  return number_of(graph.add(std::move(stage)));
}

Expr copied(Graph& graph, const Expr& element, std::map<int, int>& copies) {
  return rewrite(element, [&](const Expr& read) {
    if (read->op != Op::read || !graph.stages[number_of(read)].pairwise) return Expr();
    if (!copies.contains(number_of(read))) {
      Stage copy = graph.stages[number_of(read)];
      copy.value = copied(graph, by_reciprocals(graph, copy.value), copies);
      copy.recompute = copy.kind == Kind::reduction;
      copy.original = number_of(read);
      copies.emplace(number_of(read), add_copy(graph, std::move(copy), "_again"));
    }
    return graph.read(copies.at(number_of(read)), read->operands);
  });
}

// A condition on indices without which a weight is exp(-inf), or nothing. `is_score` says that
// `expr` is inside the exponential.
Expr causal_mask(const Graph& graph, const Expr& expr, bool is_score = false) {
  const auto inside = [&](const Expr& part) { return causal_mask(graph, part, is_score); };
  const auto is_lowest = [](const Expr& value) {
    return as_real(value) == -std::numeric_limits<double>::infinity();
  };
  switch (expr->op) {
    case Op::read: {
      const Stage& stage = graph.stages[number_of(expr)];
      return stage.pairwise && stage.kind == Kind::map ? inside(graph.definition(expr)) : Expr();
    }
    case Op::cast: return inside(expr[0]);
    case Op::sub: return is_score ? inside(expr[0]) : Expr();
    case Op::mul:
    case Op::div: return !is_score || as_real(expr[1]) > 0.0 ? inside(expr[0]) : Expr();
    case Op::exp:
    case Op::exp2: return is_score ? Expr() : causal_mask(graph, expr[0], true);
    case Op::where:
      if (!is_score || contains(expr[0], Op::read)) return {};
      return is_lowest(expr[2]) ? expr[0] : is_lowest(expr[1]) ? opposite(expr[0]) : Expr();
    default: return {};
  }
}

}  // namespace

void mark_pairs(Graph& graph) {
  const std::vector<Numbers> readers = graph.readers(graph.needed(graph.outputs));
  for (int stage = 0; stage < graph.size(); ++stage) {
    if (graph.is_product(graph.stages[stage])) mark_from(graph, stage, readers);
  }
}

bool reads_pairs(const Graph& graph, const Expr& expr) {
  return std::ranges::any_of(
      reads_in({expr}), [&](const Expr& read) { return graph.stages[number_of(read)].pairwise; });
}

Masked with_own_pairs(Graph& graph, Masked term) {
  std::map<int, int> copies;
  for (Expr& part : term.mask) part = copied(graph, part, copies);
  term.value = copied(graph, term.value, copies);
  // With the mask outermost, the compiler skips what it rules out.
  for (const Expr& read : reads_in({term.value})) {
    Stage& weights = graph.stages[number_of(read)];
    const Expr mask = causal_mask(graph, graph.read(number_of(read)));
    if (mask) weights.value = Masked{{mask}, weights.value}.plain();
  }
  return term;
}

void name_copies(Graph& graph) {
  std::vector<bool> is_taken = graph.needed(graph.outputs);
  for (int number = 0; number < graph.size(); ++number) {
    Stage& copy = graph.stages[number];
    if (!is_taken[number] || copy.original < 0 || is_taken[copy.original]) continue;
    const Stage& original = graph.stages[copy.original];
    copy.name = original.name;
    copy.identity = original.identity;
    copy.internal = original.internal;
    is_taken[copy.original] = true;
  }
}

Expr transposed(Graph& graph, const Expr& element, const Numbers& bound) {
  return rewrite(element, [&](const Expr& read) {
    if (read->op != Op::read || !graph.stages[number_of(read)].pairwise) return Expr();
    Numbers order(read->operands.size());
    std::iota(order.begin(), order.end(), 0);
    const auto last =
        std::ranges::stable_partition(order, [&](int n) { return !uses(read[n], bound); });
    if (std::ranges::is_sorted(order)) return Expr();

    const std::pair key(number_of(read), order);
    if (!graph.transposed.contains(key)) {
      Stage copy = graph.stages[number_of(read)];
      const Numbers original = copy.indices;
      Numbers summed;
      for (const int n : last) summed.push_back(original[n]);
      for (std::size_t n = 0; n < order.size(); ++n) copy.indices[n] = original[order[n]];
      copy.value = transposed(graph, copy.value, summed);
      copy.original = -1;
      graph.transposed.emplace(key, add_copy(graph, std::move(copy), "_turned"));
    }
    Exprs position;
    for (const int n : order) position.push_back(read[n]);
    return graph.read(graph.transposed.at(key), position);
  });
}

}  // namespace kiln::gradient
