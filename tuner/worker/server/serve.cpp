#include "tuner/worker/server/serve.h"

#include <kiln/program.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>

#include "dsl/ir_of.h"
#include "jit/compile.h"
#include "jit/self_test/guard.h"
#include "jit/self_test/protocol.h"
#include "jit/self_test/server.h"
#include "runtime/registry.h"
#include "runtime/sizes.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "support/worker/channel.h"
#include "tuner/measure/cache_flusher.h"
#include "tuner/measure/failure.h"
#include "tuner/measure/interleave.h"
#include "tuner/measure/task.h"
#include "tuner/measure/validator.h"
#include "tuner/measure/workload.h"
#include "tuner/worker/protocol.h"

namespace kiln::tuner {
namespace {

class Server {
 public:
  explicit Server(Message start) {
    // Nothing else of another build's message can be read.
    if (start.take<Command>() != Command::start || start.take<std::string_view>() != build_id()) {
      fail(ErrorCode::io, "kiln-worker is from another build of Kiln; install the two together");
    }
    const auto kind = start.take<Device::Kind>();
    device_ = runtime::runtime_of(kind).device(start.take<int>());
    for (auto variables = start.take<std::size_t>(); variables > 0; --variables) {
      const auto name = start.take<std::string>();
      setenv(name.c_str(), start.take<std::string>().c_str(), 1);
    }
    task_ = Task::take_from(start);

    target_ = runtime::find_target(device_, task_.target, task_.tf32);
    if (task_.mma_sync_only) target_ = jit::without_warpgroups(target_);
    problem_ = {.program = ir::ir_of(parse(task_.program)),
                .fixed = task_.fixed,
                .typical = task_.typical,
                .strided = task_.strided,
                .machine = target_.backend->machine(task_.threads),
                .fast_math = task_.fast_math,
                .classes = task_.classes,
                .stride_multiple = task_.stride_multiple};
    expect(task_.fingerprint == ir::fingerprint(*problem_.program),
           "a program's text parses to another program");
  }

  Message answer(Message& request) {
    switch (request.take<Command>()) {
      case Command::compile: return Message::of(compile(request.take<std::string_view>()));
      case Command::prepare: return Message::of(prepare(request.take<std::string_view>()));
      case Command::time: return Message::of(time_interleaved(request));
      case Command::verify:
        return Message::of(validator_.value().check(load(request.take<std::string_view>())));
      default: internal_error("the worker got an unknown request");
    }
  }

 private:
  [[nodiscard]] std::string compile(std::string_view schedule) const {
    return jit::object_code(
        planner::plan(problem_, schedules::parse_directives(schedule, "<candidate>")),
        *target_.backend);
  }

  std::vector<Array> take_examples() {
    const ir::Program& program = *problem_.program;
    std::vector<Array> examples;
    for (const std::string& bytes : std::exchange(task_.examples, {})) {
      const int input = static_cast<int>(examples.size());
      Array& example = examples.emplace_back(program.tensors[input].type,
                                             runtime::shape_of(program, input, problem_.typical));
      expect(bytes.size() == bytes_of(example).size(), "an example does not fit its input");
      std::ranges::copy(bytes, static_cast<char*>(example.data()));
    }
    return examples;
  }

  Seconds prepare(std::string_view object) {
    if (task_.examples.empty()) {
      workload_ = Workload::generate(problem_.program, problem_.typical,
                                     jit::load_kernel(problem_, object, device_));
    } else {
      workload_.emplace(problem_.program, problem_.typical, take_examples(), device_);
      workload_->run(load(object));
    }
    // The limit is on the host's memory.
    if (device_ == Device::cpu()) workload_->limit_workspace(task_.memory_limit);
    if (task_.cold_caches) cache_flusher_.emplace(device_, task_.threads);
    validator_.emplace(*workload_, load(object), task_.work,
                       ir::InterpreterOptions{.tf32 = task_.tf32, .fast_math = task_.fast_math});
    return validator_->last_run();
  }

  std::vector<double> time_interleaved(Message& request) {
    const Seconds start = steady_now();
    const auto objects = request.take<std::vector<std::string_view>>();
    auto options = request.take<InterleaveOptions>();
    // Each holds its own packed constants, which may be large.
    std::erase_if(loaded_,
                  [&](const auto& entry) { return std::ranges::count(objects, entry.first) == 0; });
    std::vector<Kernel> kernels;
    kernels.reserve(objects.size());
    for (const std::string_view object : objects) kernels.push_back(load(object));
    options.duration -= steady_now() - start;

    Workload& workload = workload_.value();
    const auto sample = [&](std::size_t kernel, Seconds duration) {
      const Timing timing = cache_flusher_
                                ? workload.time_after(std::ref(*cache_flusher_), kernels[kernel])
                                : workload.time(kernels[kernel], duration);
      return timing.median_seconds;
    };
    return tuner::time_interleaved(kernels.size(), sample, options);
  }

  const Kernel& load(std::string_view object) {
    auto found = loaded_.find(object);
    if (found == loaded_.end()) {
      const Kernel bound = workload_.value().bind(jit::load_kernel(problem_, object, device_));
      found = loaded_.emplace(object, bound).first;
    }
    return found->second;
  }

  Task task_;
  planner::Problem problem_;
  Device device_ = Device::cpu();
  runtime::Target target_;
  std::optional<CacheFlusher> cache_flusher_;
  std::optional<Workload> workload_;
  std::optional<Validator> validator_;
  /// Bound kernels, by their object code.
  std::map<std::string, Kernel, std::less<>> loaded_;
};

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
  std::optional<Server> server;
  while (std::optional<Message> request = receive(socket)) {
    const Message reply = reply_with([&] {
      if (!server) server.emplace(std::move(*start));
      return server->answer(*request);
    });
    if (!send(socket, reply) || !server) break;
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
