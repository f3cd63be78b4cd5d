// Copies within one device.
#pragma once

#include <kiln/buffer.h>

namespace kiln::runtime {

/// Both buffers are on one device, of one type and shape, and apart. On a GPU this only queues the
/// copy on `stream`.
void copy_within(const Buffer& from, const Buffer& to, Stream stream);

}  // namespace kiln::runtime
