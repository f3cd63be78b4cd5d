// Tied weights: a constant table that is gathered from, as an embedding is, and that is also the
// operand of a product. The gather can read the product's packed copy, so that there is only one.
#pragma once

#include <vector>

#include "ir/program.h"

namespace kiln::graph {

/// A value of TensorInfo::panel_dimension for each input, which is the one that it has if any.
/// Two inputs of one type and shape count as tied, since they may be given the same values.
std::vector<int> panel_dimensions(const ir::Program& program);

}  // namespace kiln::graph
