// One reduction of the program may be used in several places, with its dimensions in other orders
// or under other guards. An element has one value, so all uses must group its terms alike. They
// share a stage where they can. Where they cannot, each has a stage, and all of those run in order.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// What a stage with a reduction computes, whatever the order of its dimensions.
struct ReductionKey {
  Expr key;
  /// Its dimensions, in the order that they have in the key.
  std::vector<int> dimensions;
};
/// Unless `may_transpose`, the order of the dimensions is part of the key.
ReductionKey key_of(Stage stage, const Expr& value, bool may_transpose);

/// The same for every use of an Op::reduce or Op::component in the program.
Expr key_of(const Expr& reduction, const ir::Program& program);

/// The tensor marked `recompute` that the stage is or was taken out of, or -1. Its reduction shares
/// neither a stage nor a loop nest with that of another tensor.
int recomputed_tensor(const Graph& graph, int stage);

void run_in_order(Stage& stage);

}  // namespace kiln::graph
