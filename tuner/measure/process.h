// Finding and starting kiln-worker.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>

namespace kiln::tuner {

/// The library or the executable that holds this code.
std::string own_file();

/// The worker that belongs with `file`: in kiln-VERSION beside it, beside it, or in ../bin. Throws
/// ErrorCode::io, listing those places, if there is none.
std::string find_worker(const std::string& file = own_file());

/// A running program whose standard input is a socket to this process. It is spawned, not forked,
/// since the caller may have threads or a GPU context. Destroying this kills it.
class Process {
 public:
  explicit Process(const std::string& program);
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

}  // namespace kiln::tuner
