// Python's arrays as Buffers, without a copy.
#pragma once

#include <kiln/buffer.h>
#include <kiln/program.h>

#include <array>
#include <memory_resource>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "python/core/binding.h"
#include "python/core/devices.h"
#include "python/core/library.h"

namespace kiln::python {

using ArrayLike = Hinted<"kiln._protocols.ArrayLike">;

/// Views of the arguments of one call, whose memory it keeps alive. It needs the GIL.
class ArgumentViews {
 public:
  /// The work will be on `device`, and on `stream` unless that is None. Then it is on the current
  /// stream of the first argument whose library has one, or else on the legacy default one.
  ArgumentViews(Device device, nb::handle stream, std::span<PyObject* const> inputs,
                std::span<PyObject* const> outputs = {});
  ArgumentViews(const ArgumentViews&) = delete;
  ArgumentViews& operator=(const ArgumentViews&) = delete;
  ~ArgumentViews();

  /// Makes way for this many more buffers. Growing invalidates what buffers() gave.
  void reserve(std::size_t count) { buffers_.reserve(buffers_.size() + count); }

  /// Adds a view of `array`, whose pending work comes before stream()'s. `role` and `name` are what
  /// errors call it.
  void add(nb::handle array, std::string_view role, std::string_view name);

  /// Adds one argument for each parameter. A Python number serves for an input of rank 0, and
  /// stays on the host. Arguments that are too many or too few are left for the kernel to refuse.
  void add_inputs(std::span<PyObject* const> arguments, std::span<const Parameter> parameters);

  [[nodiscard]] std::span<const Buffer> buffers() const { return buffers_; }
  [[nodiscard]] Stream stream() const { return stream_; }

  /// PyTorch, if stream() is its current one and it has a tensor there. Its allocator reuses memory
  /// in stream order, and knows when a graph is being captured. Otherwise null.
  [[nodiscard]] const Library* workspace_allocator() const { return workspace_allocator_; }

  /// Whether an array's library knows nothing of stream(), and so might read or reuse its memory
  /// too early unless the call waits.
  [[nodiscard]] bool must_wait() const { return must_wait_; }

 private:
  [[nodiscard]] bool is_ordered(const Library& library, Device device) const;
  std::optional<Buffer> through_exchange(nb::handle array, const Library& library);
  std::optional<Buffer> through_buffer_protocol(nb::handle array);
  Buffer through_capsule(nb::handle array, const Library& library);
  Buffer view_of_tensor(nb::handle tensor, const Library& library);
  Buffer view_of(nb::handle array);
  void add_number(nb::handle number, const Parameter& parameter);

  Device device_;
  nb::handle named_stream_;
  Stream stream_ = nullptr;
  /// The library whose current stream that is, or null.
  const Library* stream_owner_ = nullptr;
  const Library* workspace_allocator_ = nullptr;
  bool must_wait_ = false;
  /// TorchTensors::is_intercepted(), which is asked once.
  std::optional<bool> intercepted_;
  /// Holds the lists and the numbers, so that a call of a dozen arguments allocates nothing.
  std::array<std::byte, 4096> space_;
  std::pmr::monotonic_buffer_resource arena_{space_.data(), space_.size()};
  std::pmr::vector<Buffer> buffers_{&arena_};
  std::pmr::vector<Py_buffer> exports_{&arena_};
  std::pmr::vector<nb::object> owners_{&arena_};
};

/// The items of a tuple or a list.
inline std::span<PyObject* const> items_of(nb::handle sequence) {
  return {PySequence_Fast_ITEMS(sequence.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence.ptr()))};
}

/// Python's own numbers, NumPy's float64 among them.
inline bool is_number(PyObject* object) { return PyLong_Check(object) || PyFloat_Check(object); }

}  // namespace kiln::python
