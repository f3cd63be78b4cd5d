// Flushing a device's caches before a timed call, for TuneOptions::cold_caches.
#pragma once

#include <kiln/device_array.h>
#include <kiln/kernel.h>

#include <optional>

namespace kiln::tuner {

class CacheFlusher {
 public:
  /// `threads` are those that the timed kernels run on.
  CacheFlusher(Device device, int threads);

  /// Goes through twice as much memory as the caches hold. On a GPU this is only queued.
  void operator()();

 private:
  DeviceArray filler_;
  /// On the CPU, a kernel reads the filler, so that the caches of all its threads are reached.
  std::optional<Kernel> reader_;
  std::optional<Array> sums_;
};

}  // namespace kiln::tuner
