// Moving elements on a GPU, and to and from it. The buffers have one type and shape, any strides
// and alignment, and do not overlap.
#pragma once

#include <kiln/buffer.h>

namespace kiln::cuda {

/// Both are on one GPU, or `from` is a scalar on the host. Returns once the copy is queued.
void enqueue_copy(const Buffer& from, const Buffer& to, Stream stream);

/// These return when they are done, and report faults as finish() does.
void upload(const Buffer& host, const Buffer& device, Stream stream);
void download(const Buffer& device, const Buffer& host, Stream stream);

}  // namespace kiln::cuda
