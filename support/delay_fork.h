#pragma once

namespace kiln {

/// Makes fork() wait, so that no child inherits a lock that has no handler, as LLVM's. It cannot be
/// nested, and no other lock of Kiln's may be taken while it lives.
class DelayFork {
 public:
  DelayFork();
  ~DelayFork();
  DelayFork(const DelayFork&) = delete;
  DelayFork& operator=(const DelayFork&) = delete;
};

}  // namespace kiln
