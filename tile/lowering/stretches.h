// A map that is cut at its seams, so that each stretch between them reads only its own sources.
#pragma once

#include "tile/lowering/storage.h"

namespace kiln::lowering {

struct Stretch {
  /// With the choices at its seams made.
  graph::Stage stage;
  /// Its part of each of the stage's axes.
  Box box;
};

/// In order. A stage with no seams is one stretch. The axis `uncut` is left whole.
std::vector<Stretch> cut_at_seams(const graph::Stage& stage, const planner::LoopNest& nest,
                                  int uncut);

}  // namespace kiln::lowering
