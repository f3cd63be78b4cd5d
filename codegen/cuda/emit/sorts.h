// The kernels of a tile::Sort. One sorts tiles of keys in shared memory by a bitonic network. If a
// row is longer than a tile, rounds of another then merge its runs: each thread takes one key, and
// finds its place by a binary search of the neighbouring run.
#pragma once

#include <string>
#include <vector>

#include "codegen/cuda/generate.h"
#include "codegen/cuda/plan/kernel_plan.h"

namespace kiln::cuda::codegen {

/// For a plan whose kernel is a sort. Adds the kernels' definitions to `text`.
std::vector<Launch> emit_sort(const KernelPlan& plan, std::string& text);

}  // namespace kiln::cuda::codegen
