// The compiler inlines for itself, so this only has to keep what was one expression whole, store
// nothing larger than the user did, and leave a program that is pleasant to read.

#include "dsl/gradient/rejoin.h"

#include <kiln/buffer.h>

#include <algorithm>

namespace kiln::gradient {
namespace {

// Well below the language's limit on the depth of an expression.
constexpr int kTallestInlined = 200;

// Whether each element of a part would be computed just once in `reader`.
bool reads_once(const Graph& graph, const Stage& reader, int part) {
  Exprs reads = reads_in(reader.expressions());
  std::erase_if(reads, [&](const Expr& read) { return number_of(read) != part; });
  return reads.size() == 1 && plain_indices(reads[0]->operands) &&
         reader.kind != Kind::custom_reduce && reads[0]->operands.size() == reader.scope().size() &&
         !graph.is_product(reader);
}

std::vector<bool> choose_inlined(const Graph& graph, const std::vector<bool>& live) {
  const std::vector<Numbers> readers = graph.readers(live);
  std::vector<bool> inlined(graph.size());
  // The tensors that each stage ends up in.
  std::vector<Numbers> owners(graph.size());
  for (int number = graph.size() - 1; number >= 0; --number) {
    const Stage& stage = graph.stages[number];
    Numbers& own = owners[number];
    bool possible = live[number] && stage.kind == Kind::map && stage.keeping != Keeping::named;
    bool once = true;
    for (const int reader : readers[number]) {
      own = joined(own, owners[reader]);
      possible = possible && graph.stages[reader].base != number && !graph.stages[reader].loop;
      once = once && reads_once(graph, graph.stages[reader], number);
    }
    inlined[number] = possible && (stage.keeping == Keeping::element || (once && own.size() == 1));
    if (!inlined[number]) own = {number};
  }
  return inlined;
}

// A masked gradient that has been written into another tests its mask twice.
Expr without_repeated_mask(const Expr& value) {
  if (value->op != Op::where) return value;
  const Expr taken = rewrite(value[1], [&](const Expr& node) {
    return node->op == Op::where && node[0] == value[0] ? node[1] : Expr();
  });
  return where(value[0], taken, value[2]);
}

}  // namespace

Graph rejoined(Graph graph, const Numbers& inputs, const Numbers& outputs) {
  for (const int number : joined(inputs, outputs)) {
    graph.stages[number].keeping = Keeping::named;
    graph.stages[number].internal = false;
  }
  for (const int number : inputs) {
    Stage& stage = graph.stages[number];
    stage.kind = Kind::input;
    stage.recompute = false;
    stage.value = {};
    stage.position = {};
    stage.bound = {};
    stage.base = -1;
    stage.loop = {};
  }
  graph.inputs = inputs;
  graph.outputs = outputs;

  const std::vector<bool> live = graph.needed(outputs);
  std::vector<bool> inlined = choose_inlined(graph, live);
  const Rule expand = [&](const Expr& node) {
    return node->op == Op::read && inlined[number_of(node)] ? graph.definition(node) : Expr();
  };
  for (int number = 0; number < graph.size(); ++number) {
    Stage& stage = graph.stages[number];
    if (!live[number] || !stage.value) continue;
    stage.value = without_repeated_mask(rewrite(stage.value, expand));

    for (Expr& part : stage.position) part = rewrite(part, expand);
    if (stage.value->height > kTallestInlined && stage.indices.size() <= kMaxRank) {
      inlined[number] = false;
    }
  }
  return graph;
}

}  // namespace kiln::gradient
