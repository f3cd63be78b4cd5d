// Putting a device's caches into a known state before a timed call.
#pragma once

#include <kiln/device_array.h>
#include <kiln/kernel.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace kiln::tuner {

/// On a GPU its work is only queued.
class CacheFlusher {
 public:
  /// Twice as much as the caches hold. `threads` are those that the timed kernels run on.
  static std::int64_t bytes_to_empty(Device device, int threads);

  /// It makes its memory and its code when they are first needed.
  CacheFlusher(Device device, int threads) : device_(device), threads_(threads) {}

  /// Goes through this much memory of its own, up to bytes_to_empty().
  void evict(std::int64_t bytes);

  /// Brings the device's memory into the caches.
  void warm(std::span<const std::byte> memory);

 private:
  DeviceArray& filler();

  Device device_;
  int threads_;
  std::optional<DeviceArray> filler_;
  /// On the CPU a kernel does the reading, so that the caches of all its threads are reached.
  std::optional<Kernel> reader_;
  std::optional<Array> sums_;
};

}  // namespace kiln::tuner
