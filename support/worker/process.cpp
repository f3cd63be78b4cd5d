#include "support/worker/process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <system_error>
#include <utility>

#include "support/fail.h"

namespace kiln {

Process::Process(std::string program, std::string argument) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail(ErrorCode::resource, "cannot connect to {}: {}", program,
         std::generic_category().message(errno));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);

  // It is for the caller to end it. The terminal's Ctrl-C would look like a crash, and so would the
  // SIGTERM that a batch system sends to every process of a job.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&blocked, number);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  const std::array<char*, 3> arguments = {program.data(),
                                          argument.empty() ? nullptr : argument.data(), nullptr};
  const int error =
      posix_spawn(&id_, program.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    fail(ErrorCode::io, "cannot start {}: {}", program, std::generic_category().message(error));
  }
  socket_ = ends[0];
}

Process::~Process() {
  stop();
  close(socket_);
}

void Process::signal(int number) const {
  // This fails for what is no longer our child, as in stop().
  siginfo_t ended = {};
  if (id_ != 0 && waitid(P_PID, id_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0) kill(id_, number);
}

std::size_t Process::resident_bytes() const {
  std::size_t mapped = 0;
  std::size_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", id_)) >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

std::string Process::stop() {
  const pid_t id = std::exchange(id_, 0);
  int status = 0;
  // A caller that reaps its own children may have done so, and the number may be another's by now.
  pid_t ended = id != 0 ? waitpid(id, &status, WNOHANG) : -1;
  if (ended == 0) {
    kill(id, SIGKILL);
    do {
      ended = waitpid(id, &status, 0);
    } while (ended < 0 && errno == EINTR);
  }
  if (ended < 0) return "for an unknown reason";
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  return fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace kiln
