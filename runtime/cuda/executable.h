// A program's kernels, loaded on a GPU.
#pragma once

#include <memory>

#include "codegen/cuda/object.h"
#include "runtime/executable.h"

namespace kiln::cuda {

/// Its launchers queue their work on CallOptions::stream, and return. A call of many kernels
/// that is repeated with the same addresses is replayed as one graph.
std::shared_ptr<const runtime::Executable> load_executable(int gpu, const planner::Problem& problem,
                                                           const Object& object);

/// All their kernels are one graph. There is at least one launcher.
std::unique_ptr<runtime::Chain> make_chain(std::span<runtime::Launcher* const> launchers);

}  // namespace kiln::cuda
