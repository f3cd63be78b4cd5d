// Workers that compile candidates ahead of their trials, on cores that would be idle.
#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tuner/measure/worker.h"

namespace kiln::tuner {

class Compilers {
 public:
  /// Up to `count` workers, each started when it is first needed.
  Compilers(Assignment assignment, Device device, int count);

  [[nodiscard]] int count() const { return static_cast<int>(slots_.size()); }

  /// As in Lab.
  void submit(int ticket, std::string schedule);
  std::vector<Compiled> collect(Limit limit, const Interrupted& interrupted);

  /// Drops all that is queued or under way, and returns the tickets.
  std::vector<int> cancel();

  /// While one lives, the workers stand still, so that they cannot disturb a timing. They go on
  /// from where they were, so no core has to wait for another's candidate to be done.
  class Pause {
   public:
    explicit Pause(Compilers& compilers);
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Compilers& compilers_;
    Seconds start_ = steady_now();
  };

 private:
  struct Slot {
    std::optional<Worker> worker;
    /// Of the schedule that it is compiling.
    std::optional<int> ticket;
    /// When it began, moved on by each pause.
    Seconds since = {};
  };

  void hand_out();
  static std::optional<Compiled> take(Slot& slot, bool readable, Seconds patience);

  Assignment assignment_;
  Device device_;
  std::list<Slot> slots_;
  std::deque<std::pair<int, std::string>> queue_;
};

}  // namespace kiln::tuner
