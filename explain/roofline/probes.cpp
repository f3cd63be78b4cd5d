#include "explain/roofline/probes.h"

#include <kiln/program.h>
#include <pthread.h>

#include <map>
#include <mutex>
#include <optional>

#include "codegen/llvm/backend.h"
#include "tuner/measure/benchmark.h"

namespace kiln::analysis {
namespace {

double seconds_of_a_call(Device device) {
  const Program nothing = parse("input x: f32[]\ny() = x()\noutput y\n");
  const Kernel kernel = compile(nothing, device, {.cache = {.mode = CacheMode::off}});
  return tuner::benchmark(nothing, kernel, {}, std::chrono::milliseconds(10)).least_seconds;
}

// The probes are written for each kind of device.
Ceilings probe(const runtime::Target& target, int threads) {
  const Device device = target.require_runnable();
  Ceilings ceilings;
  switch (device.kind()) {
    case Device::Kind::cpu:
      ceilings =
          probe_cpu(dynamic_cast<const codegen::LlvmBackend&>(*target.backend).target(), threads);
      ceilings.call_seconds = seconds_of_a_call(device);
      break;
    case Device::Kind::cuda:
      ceilings = probe_gpu(target);
      // A call only queues its kernels, and overlaps with them.
      ceilings.launch_seconds = seconds_of_a_call(device);
      break;
  }
  return ceilings;
}

struct Measured {
  Ceilings ceilings;
  bool was_busy = false;
};

struct Measurements {
  // Two threads that measured at once would each see half of the machine.
  std::mutex mutex;
  std::map<std::pair<std::string, int>, std::optional<Measured>> known;
} measurements;

// A child lacks the thread that may have been measuring, so it starts afresh.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { new (&measurements) Measurements; });

}  // namespace

Ceilings ceilings_of(const runtime::Target& target, int threads, bool is_busy) {
  const std::scoped_lock lock(measurements.mutex);
  std::optional<Measured>& measured = measurements.known[{target.chip, threads}];
  if (!measured || (measured->was_busy && !is_busy))
    measured = Measured{probe(target, threads), is_busy};
  return measured->ceilings;
}

}  // namespace kiln::analysis
