// The graph's verifier.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// Throws an internal error, which names the stage and the rule, if the graph breaks a rule of
/// graph.h. It takes time linear in the size of the graph, and so can follow every pass.
void verify(const Graph& graph);

}  // namespace kiln::graph
