// How much work an expression is. The planner prices it, and the back ends size their code by it.
#pragma once

#include <span>

#include "ir/expr.h"

namespace kiln::graph {

/// The vector instructions of one node, not counting its operands. Reads are priced apart, and
/// arithmetic on indices is free: it is scalar, or gone from a block's interior.
double instructions(const ir::Expr& node);

/// Of each distinct node.
double total_instructions(std::span<const ir::Expr> roots);

/// The distinct nodes, but for arithmetic on indices.
int count_nodes(std::span<const ir::Expr> roots);

}  // namespace kiln::graph
