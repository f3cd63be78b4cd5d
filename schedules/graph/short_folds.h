// Reductions over a few terms are better off as plain expressions, which fuse with anything.
#pragma once

#include "schedules/graph/graph.h"

namespace kiln::schedules {

/// If the stage reduces over a few terms of a known count, removes its fold and its reduced axes,
/// and puts the terms in `value`.
void write_out_if_short(Stage& stage, Expr& value);

}  // namespace kiln::schedules
