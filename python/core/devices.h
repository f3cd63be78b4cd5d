// Devices and streams, as Python code names them.
#pragma once

#include <kiln/device.h>

#include "python/core/binding.h"

namespace kiln::python {

/// A Device, or whatever prints as "cpu", "cuda" or "cuda:1", as torch.device does.
using DeviceLike = Hinted<"kiln._core.Device | str">;
Device to_device(nb::handle device);

/// DLPack's number for its kind.
int dlpack_device(Device device);

/// A stream's address, or an object with `__cuda_stream__()` or `cuda_stream`. None is the legacy
/// default stream.
using StreamLike = Hinted<"kiln._protocols.StreamLike">;
Stream to_stream(nb::handle stream);

}  // namespace kiln::python
