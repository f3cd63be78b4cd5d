// The labs of all the ranks whose hardware is like rank 0's, as one lab on rank 0.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tuner/distributed/station.h"
#include "tuner/measure/lab.h"
#include "tuner/tuning.h"

namespace kiln::tuner {

/// Every rank calls it. Rank 0 runs `lead`, which must not throw, and returns its status. The
/// others work for the searches that it makes with those means, never open the cache, and return 0.
/// They give up what they are waiting for once they are `interrupted`.
int share_among(const World& world, const std::function<int(const Means&)>& lead,
                const Interrupted& interrupted = {});

/// All ranks compile, and then one for each bench times, while the others sleep. A bench is a host,
/// or a GPU. Each times its candidate beside the best so far, so only ratios pass between machines.
class SharedLab : public Lab {
 public:
  SharedLab(const World& world, const Assignment& assignment, Device device);
  ~SharedLab() override;
  SharedLab(const SharedLab&) = delete;
  SharedLab& operator=(const SharedLab&) = delete;

  [[nodiscard]] int compilers() const override { return static_cast<int>(compilers_.size()); }
  [[nodiscard]] int benches() const override { return static_cast<int>(timers_.size()); }
  void submit(int ticket, const std::string& schedule) override;
  std::vector<Compiled> collect(Limit limit) override;
  Seconds adopt(std::string_view default_object, Limit limit) override;
  std::vector<double> race(const std::vector<std::string_view>& objects, const RaceOptions& options,
                           Limit limit) override;
  bool verify(std::string_view object, Limit limit) override;
  void judge(std::span<const Bout> bouts, const Announce& announce) override;
  void watch(const Interrupted& interrupted) override { own_.watch(interrupted); }

 private:
  using Requests = std::vector<std::pair<int, Message>>;

  /// Each rank has at most one of the requests, and all work at once. `take` gets each one's place
  /// and reply, in order, and must not throw.
  void exchange(const Requests& requests, const std::function<void(std::size_t, Message)>& take);
  std::vector<Message> replies_to(const Requests& requests);
  Message ask(int rank, const Message& request);
  [[nodiscard]] Requests to_everyone(const Message& request) const;

  const World& world_;
  Station own_;
  /// A rank for each candidate that can be compiled at once.
  std::vector<int> compilers_;
  /// A rank for each bench. Rank 0's bench comes first.
  std::vector<int> timers_;
  std::vector<std::pair<int, std::string>> queue_;
};

}  // namespace kiln::tuner
