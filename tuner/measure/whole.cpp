#include "tuner/measure/whole.h"

#include <algorithm>
#include <bit>
#include <map>

#include "jit/parts.h"
#include "runtime/arguments.h"
#include "runtime/registry.h"
#include "tuner/measure/cache_flusher.h"

namespace kiln::tuner {
namespace {

/// Less than this stays in a core's own caches.
constexpr double kFewBytes = 128 << 10;

/// Whether each tensor has memory of its own: it is the caller's, or is computed from constants.
/// The others share the workspace, which stays warm.
std::vector<bool> lasting_tensors(const parts::Partition& partition) {
  const ir::Program& program = *partition.program;
  std::vector<bool> lasts(program.tensors.size());
  for (int argument = 0; argument < runtime::argument_count(program); ++argument)
    lasts[runtime::tensor_of(program, argument)] = true;
  for (const parts::Step& step : partition.steps) {
    if (!step.is_constant) continue;
    for (const int tensor : step.arguments()) lasts[tensor] = true;
  }
  return lasts;
}

/// Stored trials are trusted only in the same state, and programs that are alike should share them.
std::int64_t rounded(double bytes, std::int64_t most) {
  if (bytes < kFewBytes) return 0;
  const auto capped = static_cast<std::uint64_t>(std::min(bytes, static_cast<double>(most)));
  return std::min(most, static_cast<std::int64_t>(std::bit_floor(capped + (capped / 2))));
}

}  // namespace

Whole whole_of(const jit::PartedRequest& request, std::span<const Work> work, bool cold_caches) {
  const std::vector<parts::Step>& steps = request.partition.steps;
  Whole whole{request.problem(), request.partition, std::vector<int>(steps.size())};
  const std::vector<bool> lasts = lasting_tensors(request.partition);

  // For each such tensor: the most bytes of it that a step touches.
  std::map<int, double> touched;
  for (std::size_t part = 0; part < request.parts.size(); ++part) {
    for (const int step : request.parts[part].steps) {
      whole.part_of_step[step] = static_cast<int>(part);
      if (steps[step].is_constant) continue;
      for (const auto& [own, bytes] : work[part].bytes) {
        const int tensor = steps[step].tensors[own];
        if (lasts[tensor]) touched[tensor] = std::max(touched[tensor], bytes);
      }
    }
  }
  double total = 0;
  for (const auto& [tensor, bytes] : touched) total += bytes;

  const std::int64_t most =
      CacheFlusher::bytes_to_empty(request.whole.target.device, whole.problem.machine.threads);
  for (const jit::Part& part : request.parts) {
    CacheState& state = whole.cache_states.emplace_back();
    double rest = total;
    for (int argument = 0; const int tensor : steps[part.steps.front()].arguments()) {
      if (!lasts[tensor]) state.warm_arguments.push_back(argument);
      rest -= touched[tensor];
      ++argument;
    }
    state.evicted_bytes = cold_caches ? most : rounded(rest, most);
  }
  return whole;
}

Kernel load_whole(const Whole& whole, std::span<const planner::Problem> parts,
                  std::span<const std::string_view> objects, const runtime::Target& target) {
  jit::PartedRequest request{{.problem = whole.problem, .target = target}, whole.partition};
  std::vector<jit::Compiled> code;
  for (std::size_t part = 0; part < objects.size(); ++part) {
    request.parts.push_back({{.problem = parts[part], .target = target}});
    code.push_back(
        {runtime::runtime_of(target.device).load(target.device, parts[part], objects[part])});
  }
  for (int step = 0; const int part : whole.part_of_step)
    request.parts[part].steps.push_back(step++);
  return jit::link(request, std::move(code));
}

}  // namespace kiln::tuner
