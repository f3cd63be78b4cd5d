// The reverse sweep over the stages.
#pragma once

#include "dsl/gradient/graph.h"

namespace kiln::gradient {

struct Gradients {
  /// The stages from this one on are new.
  int first = 0;
  /// An input for each output that was chosen, and a result for each input.
  Numbers seeds = {};
  Numbers results = {};
};

/// Where the gradients of the outputs come from.
enum class Seeding : std::uint8_t { arguments, ones };

/// Adds the stages that give the gradients of `inputs` from those of `outputs`.
Gradients differentiate(Graph& graph, const Numbers& inputs, const Numbers& outputs,
                        Seeding seeding);

}  // namespace kiln::gradient
