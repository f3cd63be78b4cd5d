// kiln-worker: compiles, times and checks the tuner's candidates, so that a bad one cannot harm the
// caller. It answers the requests of tuner/channel.h on its standard input until that closes.
#include <kiln/program.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <map>

#include "jit/compile.h"
#include "jit/sizes.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "tuner/channel.h"
#include "tuner/lab.h"
#include "tuner/reference.h"
#include "tuner/workload.h"

namespace kiln::tuner {
namespace {

constexpr int kDone = 0;

class Worker {
 public:
  Message answer(Message& request) {
    switch (request.take<Command>()) {
      case Command::start: start(request); return Message::of(kDone);
      case Command::compile: return Message::of(kDone, compile(request.take<std::string_view>()));
      case Command::adopt: adopt(request.take<std::string_view>()); return Message::of(kDone);
      case Command::race: return Message::of(kDone, race(request));
      case Command::verify:
        return Message::of(kDone, reference_.value().check(load(request.take<std::string_view>())));
    }
    internal_error("the worker got an unknown request");
  }

 private:
  void start(Message& request) {
    if (request.take<std::string_view>() != build_id()) {
      fail(ErrorCode::io, "kiln-worker is from another build of Kiln; install the two together");
    }
    problem_.program = ir::ir_of(parse(request.take<std::string_view>()));
    const ir::Program& program = *problem_.program;
    expect(request.take<std::string_view>() == ir::fingerprint(program),
           "a program's text parses to another program");
    problem_.fixed = request.take<jit::KnownSizes>();
    problem_.typical = request.take<std::vector<std::int64_t>>();
    problem_.strided = request.take<std::vector<bool>>();
    const int threads = request.take<int>();
    const auto kind = request.take<Device::Kind>();
    const int ordinal = request.take<int>();
    if (kind == Device::Kind::cuda) device_ = Device::cuda(ordinal);
    const auto target = request.take<std::string_view>();
    target_ = jit::find_target(device_, target, request.take<bool>());
    problem_.machine = jit::machine_of(target_, threads);
    work_ = request.take<std::int64_t>();

    std::vector<Array> examples;
    for (const auto bytes : request.take<std::vector<std::string_view>>()) {
      const int input = static_cast<int>(examples.size());
      Array& example = examples.emplace_back(program.tensors[input].type,
                                             jit::shape_of(program, input, problem_.typical));
      expect(bytes.size() == bytes_of(example).size(), "an example does not fit its input");
      std::ranges::copy(bytes, static_cast<char*>(example.data()));
    }
    if (!examples.empty())
      workload_.emplace(problem_.program, problem_.typical, std::move(examples), device_);
  }

  [[nodiscard]] std::string compile(std::string_view schedule) const {
    return jit::object_code(
        schedules::plan(problem_, schedules::parse_directives(schedule, "<candidate>")), target_);
  }

  void adopt(std::string_view object) {
    if (!workload_) {
      workload_ = Workload::generate(problem_.program, problem_.typical,
                                     jit::load_kernel(problem_, object, device_));
    }
    const std::optional<schedules::Gpu>& gpu = problem_.machine.gpu;
    reference_.emplace(*workload_, load(object), work_,
                       ir::InterpreterOptions{.tf32 = gpu && gpu->tf32});
  }

  std::vector<double> race(Message& request) {
    const auto objects = request.take<std::vector<std::string_view>>();
    // Each holds its own packed constants, which may be large.
    std::erase_if(loaded_,
                  [&](const auto& entry) { return std::ranges::count(objects, entry.first) == 0; });
    std::vector<Kernel> kernels;
    kernels.reserve(objects.size());
    for (const std::string_view object : objects) kernels.push_back(load(object));
    const auto turn = [&](std::size_t who, Seconds duration) {
      return workload_.value().time(kernels[who], duration).median_seconds;
    };
    return tuner::race(kernels.size(), turn, request.take<RaceOptions>());
  }

  const Kernel& load(std::string_view object) {
    auto found = loaded_.find(object);
    if (found == loaded_.end()) {
      const Kernel bound = workload_.value().bind(jit::load_kernel(problem_, object, device_));
      found = loaded_.emplace(object, bound).first;
    }
    return found->second;
  }

  schedules::Problem problem_;
  Device device_ = Device::cpu();
  jit::Target target_;
  std::int64_t work_ = 0;
  std::optional<Workload> workload_;
  std::optional<Reference> reference_;
  /// Bound kernels, by their object code.
  std::map<std::string, Kernel, std::less<>> loaded_;
};

Message reply_to(Worker& worker, Message& request) {
  const auto failure = [](ErrorCode code, std::string_view message) {
    return Message::of(static_cast<int>(code), message);
  };
  try {
    return worker.answer(request);
  } catch (const Error& error) {
    return failure(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return failure(ErrorCode::resource, "the tuner's worker ran out of memory");
  } catch (const std::exception& error) {
    return failure(ErrorCode::internal, error.what());
  }
}

}  // namespace
}  // namespace kiln::tuner

int main() {
  using namespace kiln::tuner;
  struct stat input = {};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    (void)std::fputs("kiln-worker is started by Kiln's tuner. To tune, run: kiln tune\n", stderr);
    return 2;
  }
  // A candidate that hangs must not outlive the tuner, nor one that crashes leave a core file.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit none = {};
  setrlimit(RLIMIT_CORE, &none);
  // Its process group is not the terminal's, and a warning must not stop it.
  (void)std::signal(SIGTTOU, SIG_IGN);

  Worker worker;
  while (std::optional<kiln::Message> request = receive(STDIN_FILENO, kNoLimit)) {
    if (!send(STDIN_FILENO, reply_to(worker, *request))) break;
  }
  return 0;
}
