// Putting the pieces of expressions together again.
#pragma once

#include "dsl/gradient/graph.h"

namespace kiln::gradient {

/// The graph of the program with these arguments. What `inputs` lists is made an input, and maps
/// that need not be tensors are written into their readers. Stages keep their numbers.
Graph rejoined(Graph graph, const Numbers& inputs, const Numbers& outputs);

}  // namespace kiln::gradient
