// Running one loop of a partition on the host: moving its buffers, counting, and ending it.
#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "parts/partition.h"
#include "runtime/device_runtime.h"
#include "runtime/launcher.h"

namespace kiln::runtime {

/// An ir::Repeat, laid out for the sizes of a call.
class Repetition {
 public:
  /// There is a launcher for each of the partition's steps, or null. They must outlive it.
  Repetition(const parts::Partition& partition, const ir::Repeat& repeat,
             std::span<const std::int64_t> sizes, Device device,
             std::span<const std::unique_ptr<Launcher>> launchers);

  /// Calls `step` for each step. `owners` has the address of each of Partition::owners, and those
  /// that the loop moves are changed there. It allocates nothing.
  void run(std::span<void*> owners, Stream stream, const std::function<void()>& step) const;

 private:
  struct Carried : ir::Repeat::Carried {
    std::int64_t bytes = 0;
  };

  void copy(void* from, void* to, std::int64_t bytes, Stream stream) const;
  [[nodiscard]] bool is_set(void* flag, Stream stream) const;

  Device device_;
  const DeviceRuntime* runtime_;
  std::int64_t count_;
  /// These places are owners.
  int until_;
  std::vector<Carried> carried_;
  /// The launchers that use the number of the step, and which of their sizes it is.
  std::vector<std::pair<Launcher*, int>> counters_;
};

}  // namespace kiln::runtime
