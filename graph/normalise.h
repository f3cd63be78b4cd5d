// From the program IR to the graph of stages.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// Puts `sizes[n]` for size n, gives each reduction a stage of its own, writes out the very short
/// ones, checks the accesses that need it, and prepares sums for streaming.
Graph normalise(std::shared_ptr<const ir::Program> program, std::span<const Expr> sizes);

}  // namespace kiln::graph
