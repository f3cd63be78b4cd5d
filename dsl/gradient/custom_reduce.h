// The derivative of a scan or a reduction with the user's own combiner.
#pragma once

#include "dsl/gradient/stage_rules.h"

namespace kiln::gradient {

/// As seeds_inside(). Throws if the custom reduction runs over several indices or has a very wide
/// state.
std::vector<Seed> seeds_inside_custom_reduce(Graph& graph, int stage, const Expr& gradient,
                                             const Stage& like);

}  // namespace kiln::gradient
