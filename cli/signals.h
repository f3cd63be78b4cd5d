// Ctrl-C, SIGTERM and SIGHUP, which end a search before they end the process.
#pragma once

#include <kiln/visibility.h>

#include <array>
#include <csignal>

namespace kiln::cli {

/// While one lives, those signals only make interrupted() true. Another Ctrl-C, a second or more
/// after the first, ends the process.
class SignalGuard {
 public:
  SignalGuard();
  ~SignalGuard();
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;

 private:
  std::array<struct sigaction, 3> previous_ = {};
};

bool interrupted();

/// Ends the process by the signal that was put off, as a shell expects. With none, returns
/// `status`.
KILN_API int finish(int status);

}  // namespace kiln::cli
