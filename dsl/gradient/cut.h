// What the forward program hands to the backward one.
#pragma once

#include "dsl/gradient/reverse.h"

namespace kiln::gradient {

/// The forward stages from which the backward ones can be computed with the least traffic, inputs
/// and outputs among them. With the seeds, their shapes give all the sizes that shapes can.
Numbers stages_to_keep(const Graph& graph, const Gradients& gradients);

}  // namespace kiln::gradient
