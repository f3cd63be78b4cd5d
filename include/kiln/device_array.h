/// @file
/// Memory on any device, and copies between devices.
///
///     DeviceArray x = DeviceArray::copy_of(values, Device::cuda());
///     DeviceArray y(Device::cuda(), f32, {rows});
///     kernel({x}, {y});
///     copy(y, results);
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
  /// Allocates the array. Throws ErrorCode::resource if there is not enough memory.
  DeviceArray(Device device, DType type, const Dims& shape);

  /// Allocates the array. On a GPU, it is allocated and zeroed in the order of `stream`, without
  /// waiting.
  DeviceArray(Device device, DType type, const Dims& shape, Stream stream);

  /// A dense copy of `source`, which may be on any device.
  static DeviceArray copy_of(const Buffer& source, Device device);

  /// Takes over the other array's memory.
  DeviceArray(DeviceArray&&) noexcept = default;
  /// Releases this array's memory, and takes over the other's.
  DeviceArray& operator=(DeviceArray&&) noexcept = default;

  /// The device whose memory it is.
  [[nodiscard]] Device device() const { return view_.device(); }
  /// The element type.
  [[nodiscard]] DType type() const { return view_.type(); }
  /// The number of dimensions.
  [[nodiscard]] int rank() const { return view_.rank(); }
  /// The extent of each dimension.
  [[nodiscard]] const Dims& shape() const { return view_.shape(); }
  /// The product of the extents.
  [[nodiscard]] std::int64_t element_count() const { return view_.element_count(); }
  /// The address of the first element, on the device.
  [[nodiscard]] void* data() { return memory_.get(); }
  /// The address of the first element, on the device, read-only.
  [[nodiscard]] const void* data() const { return memory_.get(); }

  /// A writable view of the array.
  operator Buffer() { return {data(), type(), shape(), {.device = device()}}; }
  /// A read-only view of the array.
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
