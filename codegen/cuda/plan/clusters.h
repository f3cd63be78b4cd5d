// Thread block clusters: neighbouring blocks that fetch what they have in common only once.
#pragma once

#include <cstddef>
#include <string>

namespace kiln::cuda::codegen {

struct KernelPlan;

struct Cluster {
  /// The loop of the grid along which its blocks lie.
  std::size_t loop = 0;
  int blocks = 1;
};

/// Gives a plan with TMA pipelines the cluster that its grid asks for, and marks the boxes to
/// multicast. Returns why it cannot have one, or nothing.
std::string form_clusters(KernelPlan& plan);

}  // namespace kiln::cuda::codegen
