// Reproducible sums that may run on tensor cores.
//
// Those add 16 terms at once, and so give other bits than multiply-adds do. A reproducible sum can
// use them only if it does so in every kernel and under every schedule, with the same steps in the
// same order. So whether it is *stepped* depends on its definition alone, and on no size.

#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// Marks the reproducible sum of a stage as stepped, if it is a matrix product of f16 or of bf16
/// along one axis.
void mark_if_stepped(Stage& stage);

bool is_stepped(const Reduction& reduction);

}  // namespace kiln::graph
