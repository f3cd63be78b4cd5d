// The tile IR, cut into kernels and reshaped for them.
#pragma once

#include "codegen/cuda/plan/computes.h"

namespace kiln::cuda::codegen {

struct Kernel {
  /// The parallel loops, outermost first and without their bodies.
  std::vector<tile::Loop> grid;
  /// What one thread block does.
  tile::Block body;
  /// How many threads a block has, or 0 to leave that to its computations.
  int threads = 0;
  /// Whether the products that ask for warpgroups get them.
  bool has_warpgroups = false;

  /// The sort that is all of its body, or null. That has launches of its own, and needs no plan.
  [[nodiscard]] const tile::Sort* sort() const {
    return body.empty() ? nullptr : std::get_if<tile::Sort>(&body.front());
  }
  /// What the grid says of its indices.
  [[nodiscard]] ir::Facts facts() const;
  /// The lowest index that is above all of the grid's.
  [[nodiscard]] int first_free_index() const;
};

/// May add local buffers to the module.
std::vector<Kernel> split_into_kernels(tile::Module& module, const tile::Block& block);

}  // namespace kiln::cuda::codegen
