// Powers with a constant exponent, as products, quotients and square roots.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// These round otherwise than `pow` does. So the choice is made once, before inlining or unrolling
/// can make an exponent constant for some readers and not for others.
void expand_powers(Stage& stage);

}  // namespace kiln::graph
