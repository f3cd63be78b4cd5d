// The measurer of a distributed search. It runs on rank 0, and shares the work among all ranks
// whose hardware matches that rank's.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tuner/distributed/remote_runner.h"
#include "tuner/measure/measurer.h"

namespace kiln::tuner {

/// All ranks compile. Then one rank at each timing site, which is a host or a GPU, times while the
/// others sleep. Each times its candidate against the incumbent, so only ratios pass between
/// machines.
class DistributedMeasurer : public Measurer {
 public:
  DistributedMeasurer(const Communicator& communicator, const Task& task, Device device);
  ~DistributedMeasurer() override;
  DistributedMeasurer(const DistributedMeasurer&) = delete;
  DistributedMeasurer& operator=(const DistributedMeasurer&) = delete;

  [[nodiscard]] int compile_slots() const override {
    return static_cast<int>(compile_ranks_.size());
  }
  [[nodiscard]] int timing_slots() const override { return static_cast<int>(timing_ranks_.size()); }
  void submit(int ticket, int part, const std::string& schedule) override;
  std::vector<CompileResult> collect(Timeouts timeouts) override;
  Seconds prepare_whole(const std::vector<std::string_view>& defaults, Timeouts timeouts) override;
  std::vector<double> time_wholes(std::span<const WholeCode> wholes,
                                  const InterleaveOptions& options, Timeouts timeouts) override;
  Seconds prepare(int part, std::string_view default_object, Timeouts timeouts) override;
  std::vector<double> time_interleaved(int part, const std::vector<std::string_view>& objects,
                                       const InterleaveOptions& options,
                                       Timeouts timeouts) override;
  bool verify(int part, std::string_view object, Timeouts timeouts) override;
  void compare_all(std::span<const Comparison> comparisons, const OnResult& on_result) override;
  void watch(const Interrupted& interrupted) override { local_runner_.watch(interrupted); }

 private:
  using Requests = std::vector<std::pair<int, Message>>;

  /// Sends each rank at most one request, so all work at once. `take` gets each request's index and
  /// reply, in order, and must not throw.
  void exchange(const Requests& requests, const std::function<void(std::size_t, Message)>& take);
  std::vector<Message> replies_to(const Requests& requests);
  Message ask(int rank, const Message& request);
  [[nodiscard]] Requests to_everyone(const Message& request) const;
  [[nodiscard]] Requests to_timing_ranks(const Message& request) const;

  const Communicator& communicator_;
  RemoteRunner local_runner_;
  /// A rank for each candidate that can be compiled at once.
  std::vector<int> compile_ranks_;
  /// A rank for each timing site. Rank 0's site comes first.
  std::vector<int> timing_ranks_;
  struct Queued {
    int ticket = 0;
    int part = 0;
    std::string schedule;
  };
  std::vector<Queued> queue_;
};

}  // namespace kiln::tuner
