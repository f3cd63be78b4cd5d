// Memory on any device, and copies between devices.
//
//   DeviceArray x = DeviceArray::copy_of(values, Device::cuda());
//   DeviceArray y(Device::cuda(), f32, {rows});
//   kernel({x}, {y});
//   copy(y, results);
#pragma once

#include <kiln/buffer.h>
#include <kiln/device.h>
#include <kiln/visibility.h>

#include <cstdint>
#include <memory>

namespace kiln {

/// Dense memory on a device, which starts as zeros. It can be moved but not copied, and goes
/// wherever a Buffer does. On a GPU, destroying one does not wait for Kiln's queued work: its
/// memory is released once that has ended.
class KILN_API DeviceArray {
 public:
  /// Throws ErrorCode::resource if there is not enough memory.
  DeviceArray(Device device, DType type, const Dims& shape);

  /// On a GPU, its memory is allocated and zeroed in the order of `stream`, without waiting.
  DeviceArray(Device device, DType type, const Dims& shape, Stream stream);

  /// A dense copy of `source`, which may be on any device.
  static DeviceArray copy_of(const Buffer& source, Device device);

  DeviceArray(DeviceArray&&) noexcept = default;
  DeviceArray& operator=(DeviceArray&&) noexcept = default;

  [[nodiscard]] Device device() const { return view_.device(); }
  [[nodiscard]] DType type() const { return view_.type(); }
  [[nodiscard]] int rank() const { return view_.rank(); }
  [[nodiscard]] const Dims& shape() const { return view_.shape(); }
  [[nodiscard]] std::int64_t element_count() const { return view_.element_count(); }
  /// An address on the device.
  [[nodiscard]] void* data() { return memory_.get(); }
  [[nodiscard]] const void* data() const { return memory_.get(); }

  operator Buffer() { return {data(), type(), shape(), {.device = device()}}; }
  operator Buffer() const { return {data(), type(), shape(), {.device = device()}}; }

 private:
  std::shared_ptr<void> memory_;
  Buffer view_;
};

/// Copies between buffers of one type and shape, on any devices and with any strides. It follows
/// the work on `stream` (the source's, between two GPUs), returns when it is done, and throws as
/// synchronize() does.
KILN_API void copy(const Buffer& from, const Buffer& to, Stream stream = nullptr);

}  // namespace kiln
