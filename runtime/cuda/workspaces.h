// Scratch memory on a GPU. A call returns while its kernels still use their workspace, so that is
// reused only by work that will run after them.
#pragma once

#include <memory>

#include "runtime/device_runtime.h"

namespace kiln::cuda {

/// It holds as many workspaces as there were ever streams at work at once.
std::unique_ptr<runtime::WorkspacePool> make_workspace_pool(int gpu);

}  // namespace kiln::cuda
