// The array library behind a Python object: how to reach its memory, and how to make more of it.
#pragma once

#include <kiln/buffer.h>
#include <kiln/device.h>

#include <optional>
#include <span>
#include <string>

#include "python/core/binding.h"
#include "python/core/dlpack.h"
#include "python/core/torch_tensors.h"

namespace kiln::python {

struct Library {
  /// Its kiln._libraries.Library, for all that need not be quick.
  nb::object adapter;
  /// Null unless its arrays can be described without a call through Python.
  const dlpack::Exchange* exchange = nullptr;
  /// Whether its arrays never change, whatever DLPack says.
  bool immutable = false;
  /// Whether the adapter has `current_stream`, which speaks of CUDA.
  bool has_streams = false;
  std::optional<TorchTensors> torch = {};
  /// Why none of its arrays can be used, if that is so.
  std::string refusal;

  /// The stream that the library is queueing its own work on, if it tells.
  [[nodiscard]] std::optional<Stream> current_stream(Device device) const;

  /// Memory that work on `stream` may write.
  [[nodiscard]] nb::object allocate(Device device, DType type, const Dims& shape,
                                    Stream stream) const;

  /// What allocate() gave, once its work is queued, as one of the library's arrays.
  [[nodiscard]] nb::object adopt(nb::handle result) const;
};

/// Looked up once for each class.
const Library& library_of(nb::handle array);

/// Where results go when no input is an array.
const Library& default_library(Device device);

/// Runs `work`, which writes `arrays` unless it is refused, and tells their libraries. If it fails
/// otherwise, it may have written some.
template <typename Work>
void writing(std::span<PyObject* const> arrays, const Work& work) {
  const auto note_writes = [&] {
    for (PyObject* array : arrays) {
      if (const auto& torch = library_of(array).torch) torch->note_write(array);
    }
  };
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::argument) note_writes();
    throw;
  }
  note_writes();
}

nb::tuple to_tuple(const Dims& dims);

/// A stream's address.
inline nb::int_ to_int(Stream stream) { return nb::int_(reinterpret_cast<std::uintptr_t>(stream)); }

}  // namespace kiln::python
