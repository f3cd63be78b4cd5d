// A program's kernels on a GPU, as the rest of the runtime calls them.
#pragma once

#include <memory>

#include "codegen/cuda/object.h"
#include "runtime/code.h"

namespace kiln::cuda {

/// Its launchers queue their work on CallOptions::stream, and return. A call of many kernels
/// that is repeated with the same addresses is replayed as one graph.
std::shared_ptr<const runtime::Code> load_code(int gpu, std::shared_ptr<const ir::Program> program,
                                               const Object& object);

}  // namespace kiln::cuda
