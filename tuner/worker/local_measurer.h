// The measurer for this machine: one kiln-worker, the runner, times and verifies candidates, and a
// pool of others compiles them. Each is replaced after a crash or a hang.
#pragma once

#include <map>
#include <optional>
#include <set>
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
  void submit(int ticket, int part, const std::string& schedule) override;
  std::vector<CompileResult> collect(Timeouts timeouts) override;
  /// As CompilePool::cancel().
  std::vector<int> cancel() { return pool_.cancel(); }

  Seconds prepare_whole(const std::vector<std::string_view>& defaults, Timeouts timeouts) override;
  std::vector<double> time_wholes(std::span<const WholeCode> wholes,
                                  const InterleaveOptions& options, Timeouts timeouts) override;
  Seconds prepare(int part, std::string_view default_object, Timeouts timeouts) override;
  std::vector<double> time_interleaved(int part, const std::vector<std::string_view>& objects,
                                       const InterleaveOptions& options,
                                       Timeouts timeouts) override;
  bool verify(int part, std::string_view object, Timeouts timeouts) override;
  void watch(const Interrupted& interrupted) override { interrupted_ = interrupted; }

 private:
  /// Starts a runner if there is none, as when the last has failed, and repeats what that one had
  /// been told to prepare of the whole and of `part`. Returns what is left of the timeouts.
  Timeouts ensure_runner(std::optional<int> part, Timeouts timeouts);
  Message ask(const Message& request, Timeouts timeouts);

  Task task_;
  Device device_;
  CompilePool pool_;
  /// The requests that have prepared the whole, and each part.
  std::optional<Message> whole_preparation_;
  std::map<int, Message> preparations_;
  std::optional<WorkerClient> runner_;
  /// The parts that this runner has prepared.
  std::set<int> prepared_;
  Interrupted interrupted_ = [] { return false; };
};

}  // namespace kiln::tuner
