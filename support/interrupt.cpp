#include "support/interrupt.h"

#include <kiln/interrupt.h>

#include <chrono>
#include <utility>

#include "support/fail.h"
#include "support/timing.h"

namespace kiln {
namespace {

// Asking may be slow: Python's scope must take the GIL.
constexpr Seconds kInterval = std::chrono::milliseconds(10);

thread_local const std::function<bool()>* innermost = nullptr;
// Zero until the scope's first step, so that a short call never asks.
thread_local Seconds due = {};

}  // namespace

InterruptScope::InterruptScope(std::function<bool()> interrupted)
    : interrupted_(std::move(interrupted)), outer_(std::exchange(innermost, &interrupted_)) {
  due = {};
}

InterruptScope::~InterruptScope() { innermost = outer_; }

void check_interrupt() {
  if (innermost == nullptr || !*innermost) return;
  const Seconds now = steady_now();
  if (now < due) return;
  if (due != Seconds() && (*innermost)()) fail(ErrorCode::interrupted, "a loop was interrupted");
  due = steady_now() + kInterval;
}

std::function<bool()> current_interrupt() { return innermost != nullptr ? *innermost : nullptr; }

}  // namespace kiln
