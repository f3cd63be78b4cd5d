// A child process, connected by a socket.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>

namespace kiln {

/// A running program whose standard input is a socket to this process. It is spawned, not forked,
/// since the caller may have threads or a GPU context. Destroying this kills it.
class Process {
 public:
  explicit Process(std::string program, std::string argument = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] int socket() const { return socket_; }

  /// Does nothing once it has ended.
  void signal(int number) const;

  /// The memory that it has in use, or 0 if the system does not tell.
  [[nodiscard]] std::size_t resident_bytes() const;

  /// Kills it if it still runs, and says how it ended, such as "Segmentation fault".
  std::string stop();

 private:
  pid_t id_ = 0;
  int socket_ = -1;
};

}  // namespace kiln
