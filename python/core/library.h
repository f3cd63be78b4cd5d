// The array library behind a Python object: how to reach its memory, and how to make more of it.
#pragma once

#include <kiln/device.h>

#include <optional>

#include "python/core/binding.h"
#include "python/core/dlpack.h"

namespace kiln::python {

struct Library {
  /// Its kiln._libraries.Library, for all that need not be quick.
  nb::object adapter;
  /// Null unless its arrays can be described without a call through Python.
  const dlpack::Exchange* exchange = nullptr;
  /// Whether its arrays never change, whatever DLPack says.
  bool immutable = false;
  /// Whether the adapter's `reading` and `written` must hear of each array.
  bool tracks = false;

  /// The stream that the library is queueing its own work on, if it tells.
  [[nodiscard]] std::optional<Stream> current_stream(Device device) const;
};

/// Looked up once for each class.
const Library& library_of(nb::handle array);

/// Where results go when no input is an array.
const Library& default_library(Device device);

}  // namespace kiln::python
