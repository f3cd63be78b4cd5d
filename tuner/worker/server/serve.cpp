#include "tuner/worker/server/serve.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "jit/self_test/protocol.h"
#include "jit/self_test/server.h"
#include "runtime/registry.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "support/worker/channel.h"
#include "tuner/worker/protocol.h"
#include "tuner/worker/server/runner.h"

namespace kiln::tuner {
namespace {

void start_runner(std::optional<Runner>& runner, Message start) {
  // Nothing else of another build's message can be read.
  if (start.take<Command>() != Command::start || start.take<std::string_view>() != build_id()) {
    fail(ErrorCode::io, "kiln-worker is from another build of Kiln; install the two together");
  }
  const auto kind = start.take<Device::Kind>();
  const Device device = runtime::runtime_of(kind).device(start.take<int>());
  for (auto variables = start.take<std::size_t>(); variables > 0; --variables) {
    const auto name = start.take<std::string>();
    setenv(name.c_str(), start.take<std::string>().c_str(), 1);
  }
  runner.emplace(Task::take_from(start), device);
}

Message answer(Runner& runner, Message& request) {
  using Objects = std::vector<std::string_view>;
  const auto command = request.take<Command>();
  if (command == Command::prepare_whole) {
    runner.prepare_whole(request.take<Objects>());
    return {};
  }
  if (command == Command::time_wholes) {
    const std::vector<WholeCode> wholes = take_wholes(request);
    return Message::of(runner.time_wholes(wholes, request.take<InterleaveOptions>()));
  }
  const int part = request.take<int>();
  if (command == Command::time) {
    const auto objects = request.take<Objects>();
    return Message::of(runner.time_interleaved(part, objects, request.take<InterleaveOptions>()));
  }
  const auto text = request.take<std::string_view>();
  switch (command) {
    case Command::compile: return Message::of(runner.compile(part, text));
    case Command::prepare: return Message::of(runner.prepare(part, text));
    case Command::verify: return Message::of(runner.verify(part, text));
    default: internal_error("the worker got an unknown request");
  }
}

/// Returns false if the tuner has gone already.
bool tie_to(pid_t tuner) {
  // A candidate that hangs must not outlive the tuner, nor one that crashes leave a core file.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit none = {};
  setrlimit(RLIMIT_CORE, &none);
  // If memory runs out faster than the tuner looks, the system should pick this and not the caller.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // Its process group is not the terminal's, and a warning must not stop it.
  (void)std::signal(SIGTTOU, SIG_IGN);
  return getppid() == tuner;
}

void answer_requests(int socket) {
  std::optional<Message> start = receive(socket);
  if (!start) return;
  std::optional<Runner> runner;
  while (std::optional<Message> request = receive(socket)) {
    const Message reply = reply_with([&] {
      if (!runner) start_runner(runner, std::move(*start));
      return answer(*runner, *request);
    });
    if (!send(socket, reply) || !runner) break;
  }
}

}  // namespace

int serve(const char* argument) {
  ucred tuner = {};
  socklen_t size = sizeof tuner;
  if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &tuner, &size) != 0) {
    (void)std::fputs("kiln-worker is started by Kiln's tuner. To tune, run: kiln tune\n", stderr);
    return 2;
  }
  if (!tie_to(tuner.pid)) return 0;
  if (argument == jit::kSelfTestArgument) {
    jit::serve_self_test(STDIN_FILENO);
  } else {
    answer_requests(STDIN_FILENO);
  }
  return 0;
}

}  // namespace kiln::tuner
