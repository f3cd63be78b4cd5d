#include "tuner/measure/process.h"

#include <dlfcn.h>
#include <link.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "support/build_id.h"
#include "support/fail.h"

namespace kiln::tuner {

std::string own_file() {
  static const char kAnchor = 0;
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(&kAnchor, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  // The loader has no name for the executable.
  const bool in_library = object != nullptr && object->l_name[0] != '\0';
  const std::filesystem::path file = in_library ? object->l_name : "/proc/self/exe";
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(file, error);
  return error ? file : real;
}

std::string find_worker(const std::string& file) {
  const std::filesystem::path folder = std::filesystem::path(file).parent_path();
  std::string tried;
  const std::string own = fmt::format("kiln-{}", version());
  for (const std::string& place : {own, std::string("."), std::string("../bin")}) {
    std::string worker = (folder / place / "kiln-worker").lexically_normal();
    if (access(worker.c_str(), X_OK) == 0) return worker;
    tried += (tried.empty() ? "" : ", ") + worker;
  }
  fail(ErrorCode::io, "tuning needs the program kiln-worker, which comes with Kiln; tried {}",
       tried);
}

Process::Process(const std::string& program) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail(ErrorCode::resource, "cannot connect to {}: {}", program,
         std::generic_category().message(errno));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);

  // It is for the tuner to end it. The terminal's Ctrl-C would look like a crash, and so would the
  // SIGTERM that a batch system sends to every process of a job.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&blocked, number);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  std::string name = program;
  const std::array<char*, 2> arguments = {name.data(), nullptr};
  const int error =
      posix_spawn(&id_, name.c_str(), &actions, &attributes, arguments.data(), environ);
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

}  // namespace kiln::tuner
