// The two ways in which the caller's callbacks end a search early.
#pragma once

#include <exception>
#include <utility>

#include "tuner/measure/timeouts.h"

namespace kiln::tuner {

class StopSignal {
 public:
  explicit StopSignal(Interrupted interrupted) : poll_(std::move(interrupted)) {}

  /// Polls the caller. Once this is true the search is stopped, and nothing more is timed.
  bool is_interrupted() {
    if (!interrupted_ && poll_) interrupted_ = stop_if(poll_);
    return interrupted_;
  }

  /// Whether the trials must end.
  [[nodiscard]] bool is_stopped() const { return stopped_; }

  /// Stops the search if `asks` returns true or throws, and returns whether it did.
  bool stop_if(const std::function<bool()>& asks) {
    try {
      if (!asks()) return false;
    } catch (...) {
      exception_ = std::current_exception();
    }
    stopped_ = true;
    return true;
  }

  [[nodiscard]] std::exception_ptr exception() const { return exception_; }

 private:
  Interrupted poll_;
  bool interrupted_ = false;
  bool stopped_ = false;
  std::exception_ptr exception_;
};

}  // namespace kiln::tuner
