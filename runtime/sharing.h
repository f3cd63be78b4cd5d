// For the Python front, which hands memory to libraries whose work Kiln cannot see.
#pragma once

#include <kiln/buffer.h>
#include <kiln/visibility.h>

namespace kiln::runtime {

/// DeviceRuntime::share_among_streams(), for the whole of a DeviceArray.
KILN_API void share_among_streams(const Buffer& array);

}  // namespace kiln::runtime
