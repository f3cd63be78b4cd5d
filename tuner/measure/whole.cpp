#include "tuner/measure/whole.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "ir/algebra/build.h"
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

void bound(std::vector<ir::Repeat>& repeats) {
  for (ir::Repeat& repeat : repeats) {
    if (repeat.until >= 0) repeat.count = min(repeat.count, ir::integer(kMostMeasuredSteps));
    bound(repeat.inner);
  }
}

/// The steps that run between two runs of this one: those of its innermost loop, or else all.
std::span<const parts::Step> neighbours_of(const parts::Partition& partition, int step) {
  std::span<const parts::Step> steps = partition.steps;
  ir::for_each_repeat(partition.repeats, [&](const ir::Repeat& repeat) {
    if (repeat.first <= step && step < repeat.end)
      steps = std::span(partition.steps).subspan(repeat.first, repeat.end - repeat.first);
  });
  return steps;
}

}  // namespace

jit::PartedRequest with_bounded_loops(jit::PartedRequest request) {
  bound(request.partition.repeats);
  return request;
}

jit::PartedRequest without_idle_steps(jit::PartedRequest request) {
  parts::Partition& partition = request.partition;
  const std::vector<double> counts = partition.repetitions(request.whole.problem.typical);
  std::vector<int> places;
  std::vector<parts::Step> steps;
  for (std::size_t step = 0; step < counts.size(); ++step) {
    places.push_back(static_cast<int>(steps.size()));
    if (counts[step] > 0) steps.push_back(std::move(partition.steps[step]));
  }
  places.push_back(static_cast<int>(steps.size()));
  partition.steps = std::move(steps);
  partition.repeats = ir::renumbered(
      std::move(partition.repeats), [&](int step) { return places[step]; }, std::identity());
  for (jit::Part& part : request.parts) {
    std::erase_if(part.steps, [&](int step) { return counts[step] == 0; });
    for (int& step : part.steps) step = places[step];
  }
  std::erase_if(request.parts, [](const jit::Part& part) { return part.steps.empty(); });
  return request;
}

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

  const std::int64_t most =
      CacheFlusher::bytes_to_empty(request.whole.target.device, whole.problem.machine.threads);
  for (const jit::Part& part : request.parts) {
    CacheState& state = whole.cache_states.emplace_back();
    std::set<int> met;
    for (const parts::Step& step : neighbours_of(request.partition, part.steps.front())) {
      for (const int tensor : step.arguments()) met.insert(tensor);
    }
    double rest = 0;
    for (const int tensor : met) rest += touched[tensor];
    for (int argument = 0; const int tensor : steps[part.steps.front()].arguments()) {
      if (!lasts[tensor]) state.warm_arguments.push_back(argument);
      rest -= touched[tensor];
      ++argument;
    }
    const bool repeats =
        request.partition.repetitions(whole.problem.typical)[part.steps.front()] > 1;
    state.evicted_bytes = cold_caches && !repeats ? most : rounded(rest, most);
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
