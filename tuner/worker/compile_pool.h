// A pool of workers that compile candidates ahead of their trials, on cores that would be idle.
#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tuner/measure/measurer.h"
#include "tuner/worker/client.h"

namespace kiln::tuner {

class CompilePool {
 public:
  /// Up to `count` workers, each started when it is first needed.
  CompilePool(Task task, Device device, int count);

  [[nodiscard]] int count() const { return static_cast<int>(slots_.size()); }

  /// As in Measurer.
  void submit(int ticket, int part, const std::string& schedule);
  std::vector<CompileResult> collect(Timeouts timeouts, const Interrupted& interrupted);

  /// Drops all that is queued or under way, and returns the tickets.
  std::vector<int> cancel();

  /// While one lives, the workers are suspended, so that they cannot disturb a timing. They resume
  /// where they were, so a timing never has to wait for a compile to end.
  class Pause {
   public:
    explicit Pause(CompilePool& pool);
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    CompilePool& pool_;
    Seconds start_ = steady_now();
  };

 private:
  struct Slot {
    std::optional<WorkerClient> worker;
    /// The ticket of the schedule that it is compiling.
    std::optional<int> ticket;
    /// When that compile began, advanced by the length of each pause.
    Seconds since = {};
  };

  void dispatch();
  static std::optional<CompileResult> take(Slot& slot, bool readable, Seconds hang_timeout);

  Task task_;
  Device device_;
  std::list<Slot> slots_;
  /// Tickets and their requests.
  std::deque<std::pair<int, Message>> queue_;
};

}  // namespace kiln::tuner
