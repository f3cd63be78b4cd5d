// The derivatives of reductions, scans and scatters.
#pragma once

#include "dsl/gradient/graph.h"

namespace kiln::gradient {

/// For all values of `scope`, `root` has this gradient.
struct Seed {
  Numbers scope;
  Expr root;
  Masked gradient;
};

/// From the gradient of a stage to those of its own expressions, and of its base. For a scan, a
/// custom reduction or a scatter, its value must be a read that is 0 outside its mask. New stages
/// take after `like`.
std::vector<Seed> seeds_inside(Graph& graph, int number, const Masked& gradient, const Stage& like);

}  // namespace kiln::gradient
