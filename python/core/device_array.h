// kiln.DeviceArray.
#pragma once

#include <kiln/device_array.h>

#include "python/core/binding.h"

namespace kiln::python {

/// A DeviceArray that remembers the stream of its last use, since DLPack has it order that work
/// before any consumer's.
struct QueuedArray {
  explicit QueuedArray(DeviceArray array) : array(std::move(array)) {}

  [[nodiscard]] Stream last() const;
  /// Waits unless work on `next` follows the last use anyway.
  void order_before(Stream next) const;

  DeviceArray array;
  /// Null for the legacy default stream. It is kept as an object so that the stream stays alive.
  nb::object last_stream;
};

}  // namespace kiln::python
