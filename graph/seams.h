// The seams of a map: positions along an axis at which it turns from one source to another, as a
// concatenation does.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace kiln::graph {

struct Seam {
  /// Of a `where`, both of whose branches read something.
  Expr condition;
  int axis;
  /// The first position after the seam, from sizes alone. It may lie outside the axis.
  Expr position;
  /// What the condition is before that position. From there on it is the opposite.
  bool holds_before;
};

/// The distinct seams of a stage's results, outermost first. A reduction or a scatter has none.
std::vector<Seam> seams_of(const Stage& stage);

/// The seams along its long axes, if they are so many that no vector should choose among them all.
std::vector<Seam> seams_if_wide(const Stage& stage);

/// The stage as it is on one side of a seam.
Stage beside(Stage stage, const Seam& seam, bool is_before);

}  // namespace kiln::graph
