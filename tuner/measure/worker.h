// A running kiln-worker, as the tuner sees it.
#pragma once

#include <kiln/device.h>

#include <cstddef>

#include "tuner/measure/assignment.h"
#include "tuner/measure/lab.h"
#include "tuner/measure/process.h"

namespace kiln::tuner {

/// After a Failure, the worker may be damaged or still busy, and must be replaced.
class Worker {
 public:
  /// It does not wait for the worker to be ready.
  Worker(Assignment assignment, Device device);

  void post(const Message& request);

  /// The answer to the earliest request that has had none.
  Message answer(Limit limit = {}, const Interrupted& interrupted = {});

  /// Throws Failure if it uses more memory than it may.
  void check_memory() const;

  [[nodiscard]] Process& process() { return process_; }

 private:
  Process process_;
  std::size_t memory_limit_;
};

/// Throws Failure if `spent` is beyond the limit.
void check_time(Seconds spent, Limit limit);

}  // namespace kiln::tuner
