// A graph that the caller captures runs Kiln's kernels long after the call, and must keep their
// code and constants alive.
#pragma once

#include <memory>

#include "runtime/cuda/driver.h"

namespace kiln::cuda {

/// In the GPU's scope. The graph that `stream` is capturing shares `owner`, as do its instances.
void share_with_capture(Stream stream, std::shared_ptr<const void> owner);

/// Lets go of the shares of the graphs that have been destroyed.
void drop_graph_shares();

}  // namespace kiln::cuda
