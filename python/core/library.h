// The array library behind a Python object: how to reach its memory, and how to make more of it.
#pragma once

#include <kiln/device.h>

#include <optional>
#include <string>

#include "python/core/binding.h"
#include "python/core/dlpack.h"

namespace kiln::python {

/// What a call asks of a PyTorch tensor. Asked from Python, it would double a small call's cost.
struct TorchFunctions {
  /// The descriptors of the tensor's class.
  nb::object requires_grad;
  nb::object is_neg;
  /// Tells autograd of writes to a tuple of tensors.
  nb::object increment_version;
};

struct Library {
  /// Its kiln._libraries.Library, for all that need not be quick.
  nb::object adapter;
  /// Null unless its arrays can be described without a call through Python.
  const dlpack::Exchange* exchange = nullptr;
  /// Whether its arrays never change, whatever DLPack says.
  bool immutable = false;
  std::optional<TorchFunctions> torch = {};
  /// Why none of its arrays can be used, if that is so.
  std::string refusal;

  /// Throws if a kernel would lose or misread something of `array`.
  void check(nb::handle array) const;

  /// To be called when a kernel may have changed `array`.
  void note_write(nb::handle array) const;

  /// The stream that the library is queueing its own work on, if it tells.
  [[nodiscard]] std::optional<Stream> current_stream(Device device) const;
};

/// Looked up once for each class.
const Library& library_of(nb::handle array);

/// Where results go when no input is an array.
const Library& default_library(Device device);

}  // namespace kiln::python
