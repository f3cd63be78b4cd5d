#pragma once

#include <atomic>
#include <cstdint>

namespace kiln {

/// A mutex that a forked child finds unlocked, for work too long to make fork() wait for. What it
/// guards must be whole at every instant.
class ProcessLock {
 public:
  void lock();
  void unlock();

 private:
  /// The generation of the process that holds it, or 0.
  std::atomic<std::uint32_t> holder_ = 0;
};

}  // namespace kiln
