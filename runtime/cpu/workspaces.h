// Scratch memory on the host.
#pragma once

#include <memory>

#include "runtime/device_runtime.h"

namespace kiln::cpu {

/// It holds as many workspaces as there were ever calls at once, and takes no lock.
std::unique_ptr<runtime::WorkspacePool> make_workspace_pool();

}  // namespace kiln::cpu
