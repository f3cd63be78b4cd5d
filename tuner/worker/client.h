// The tuner's end of one running kiln-worker: it sends requests, and enforces the limits on time
// and memory.
#pragma once

#include <kiln/device.h>

#include <cstddef>

#include "support/worker/process.h"
#include "tuner/measure/task.h"
#include "tuner/measure/timeouts.h"

namespace kiln::tuner {

/// After a Failure, the worker may be damaged or still busy, and must be replaced.
class WorkerClient {
 public:
  /// It does not wait for the worker to be ready.
  WorkerClient(Task task, Device device);

  void post(const Message& request);

  /// The answer to the earliest request that has had none.
  Message answer(Timeouts timeouts = {}, const Interrupted& interrupted = {});

  /// Throws Failure if it uses more memory than it may.
  void check_memory() const;

  [[nodiscard]] Process& process() { return process_; }

 private:
  Process process_;
  std::size_t memory_limit_;
};

}  // namespace kiln::tuner
