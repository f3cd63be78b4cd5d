// For the Python front, which lends memory to libraries whose work Kiln cannot see.
#pragma once

#include <kiln/visibility.h>

namespace kiln::cuda {

/// Memory that was allocated on a stream may be in use on others too. So once it is dropped it goes
/// back to the driver, which waits for them, and is not reused in that stream's order.
KILN_API void share_among_streams(int gpu, const void* address);

}  // namespace kiln::cuda
