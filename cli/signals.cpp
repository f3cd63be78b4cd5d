#include "cli/signals.h"

#include <atomic>
#include <cstdint>
#include <ctime>

namespace kiln::cli {
namespace {

constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};

std::atomic<int> first_signal = 0;
std::atomic<std::int64_t> first_milliseconds = 0;

void die_of(int number) {
  (void)std::signal(number, SIG_DFL);
  (void)std::raise(number);
}

// One request to stop often comes twice at once, to the process and to its group.
void note_signal(int number) {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t milliseconds = (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000);
  if (std::int64_t first = 0; first_milliseconds.compare_exchange_strong(first, milliseconds)) {
    first_signal = number;
  } else if (number == SIGINT && milliseconds - first > 1000) {
    die_of(number);
  }
}

}  // namespace

SignalGuard::SignalGuard() {
  struct sigaction action = {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t n = 0; n < kSignals.size(); ++n) {
    sigaction(kSignals[n], nullptr, &previous_[n]);
    // A shell's background jobs ignore Ctrl-C and nohup's ignore SIGHUP, and they should stay so.
    if (previous_[n].sa_handler != SIG_IGN) sigaction(kSignals[n], &action, nullptr);
  }
}

SignalGuard::~SignalGuard() {
  for (std::size_t n = 0; n < kSignals.size(); ++n) sigaction(kSignals[n], &previous_[n], nullptr);
}

bool interrupted() { return first_signal != 0; }

int finish(int status) {
  if (!interrupted()) return status;
  die_of(first_signal);
  // A container's first process does not die of its own signals.
  return 128 + first_signal;
}

}  // namespace kiln::cli
