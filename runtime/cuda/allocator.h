// Memory and modules on a GPU. Queued work may still use them when their last owner lets go, so
// they are retired behind a Fence, and released once it has passed.
#pragma once

#include <cstddef>
#include <memory>

#include "runtime/cuda/driver.h"

namespace kiln::cuda {

/// With any contents, aligned to 256 bytes, and never null. It may be used on any stream.
std::shared_ptr<void> allocate(int gpu, std::size_t bytes);

/// The same, for work that follows what is queued on `stream`, which must not be capturing. It
/// reuses memory that was allocated on that stream before, and then does not call the driver.
std::shared_ptr<void> allocate(int gpu, std::size_t bytes, Stream stream);

/// Once this memory is dropped it goes back to the driver, which waits for every stream.
void share_among_streams(int gpu, const void* address);

std::shared_ptr<ModuleTag> own_module(int gpu, ModuleHandle module);

/// Gives the driver whatever is retired and no longer in use. In the GPU's scope.
void release_retired(int gpu);

}  // namespace kiln::cuda
