// The derivatives of the language's functions, and the chain rule within one expression.
#pragma once

#include <utility>

#include "dsl/gradient/graph.h"

namespace kiln::gradient {

/// The gradient that reaches each read in `root` that varies, given `seed` for the root. Its mask
/// includes the guards that the read is under. `result` stands for the root's own value in the
/// formulas.
std::vector<std::pair<Expr, Masked>> pull_back(const Graph& graph, const Expr& root,
                                               const Expr& result, const Masked& seed);

}  // namespace kiln::gradient
