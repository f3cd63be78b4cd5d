#include "explain/roofline/probes.h"

#include <kiln/program.h>

#include <map>
#include <mutex>
#include <optional>

#include "runtime/cuda/gpu.h"
#include "tuner/measure/workload.h"

namespace kiln::analysis {
namespace {

double seconds_of_a_call(Device device) {
  const Program nothing = parse("input x: f32[]\ny() = x()\noutput y\n");
  const Kernel kernel = compile(nothing, device, {.cache = {.mode = CacheMode::off}});
  return tuner::benchmark(nothing, kernel, {}, std::chrono::milliseconds(10)).least_seconds;
}

Ceilings probe(const jit::Target& target, int threads) {
  const auto* gpu = std::get_if<cuda::Target>(&target);
  Ceilings ceilings =
      gpu != nullptr ? probe_gpu(*gpu) : probe_cpu(std::get<cpu::Target>(target), threads);
  // On a GPU a call only queues its kernels, and overlaps with them.
  (gpu != nullptr ? ceilings.launch_seconds : ceilings.call_seconds) =
      seconds_of_a_call(jit::require_runnable(target));
  return ceilings;
}

}  // namespace

Ceilings ceilings_of(const jit::Target& target, int threads, bool is_busy) {
  struct Measured {
    Ceilings ceilings;
    bool was_busy = false;
  };
  // Two threads that measured at once would each see half of the machine.
  static std::mutex mutex;
  static std::map<std::pair<std::string, int>, std::optional<Measured>> known;
  const std::scoped_lock lock(mutex);
  std::optional<Measured>& measured = known[{jit::chip_of(target), threads}];
  if (!measured || (measured->was_busy && !is_busy))
    measured = Measured{probe(target, threads), is_busy};
  return measured->ceilings;
}

bool is_simulated(const jit::Target& target) {
  const auto* gpu = std::get_if<cuda::Target>(&target);
  return gpu != nullptr && gpu->ordinal &&
         cuda::properties(*gpu->ordinal).name.starts_with("Simulated");
}

}  // namespace kiln::analysis
