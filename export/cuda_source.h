// A kernel for CUDA as one source file, with launchers that use CUDA's runtime API.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/cuda/generate.h"
#include "export/interface.h"

namespace kiln::exporting {

/// The code of a Version of export/versions.h, with Fallbacks::always.
struct GpuVersion {
  std::vector<planner::SizeClass> classes;
  cuda::Generated generated;
  std::shared_ptr<const tile::Module> module;
};

/// Whether a call may check positions as it runs, and whether it may use TMA.
bool can_fault(std::span<const GpuVersion> versions);
bool uses_maps(std::span<const GpuVersion> versions);

/// Whether a call waits for the steps of a loop, to learn when it ends.
bool has_until(std::span<const GpuVersion> versions);

/// It needs no other file, not even its own header. `capability` is such as 80 for sm_80.
std::string cuda_source(const Interface& interface, std::span<const GpuVersion> versions,
                        int capability);

}  // namespace kiln::exporting
