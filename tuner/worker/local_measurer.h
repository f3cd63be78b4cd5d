// The measurer for this machine: one kiln-worker, the runner, times and verifies candidates, and a
// pool of others compiles them. Each is replaced after a crash or a hang.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/measure/measurer.h"
#include "tuner/worker/client.h"
#include "tuner/worker/compile_pool.h"

namespace kiln::tuner {

class LocalMeasurer : public Measurer {
 public:
  /// `cores` are those that it may compile on.
  LocalMeasurer(Task task, Device device, int cores);

  [[nodiscard]] int compile_slots() const override { return pool_.count(); }
  void submit(int ticket, const std::string& schedule) override;
  std::vector<CompileResult> collect(Timeouts timeouts) override;
  /// As CompilePool::cancel().
  std::vector<int> cancel() { return pool_.cancel(); }

  Seconds prepare(std::string_view default_object, Timeouts timeouts) override;
  std::vector<double> time_interleaved(const std::vector<std::string_view>& objects,
                                       const InterleaveOptions& options,
                                       Timeouts timeouts) override;
  bool verify(std::string_view object, Timeouts timeouts) override;
  void watch(const Interrupted& interrupted) override { interrupted_ = interrupted; }

 private:
  /// Starts and prepares a new runner if the last one has failed. Returns what is left of the
  /// timeouts.
  Timeouts ensure_runner(Timeouts timeouts);
  Message ask(const Message& request, Timeouts timeouts);

  Task task_;
  Device device_;
  CompilePool pool_;
  std::string default_object_;
  std::optional<WorkerClient> runner_;
  Interrupted interrupted_ = [] { return false; };
};

}  // namespace kiln::tuner
