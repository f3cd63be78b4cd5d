#include "explain/group_times.h"

#include <algorithm>

#include "jit/compile.h"
#include "support/fail.h"
#include "tuner/measure/workload.h"

namespace kiln::analysis {
namespace {

constexpr Seconds kWholeDuration = std::chrono::milliseconds(150);
constexpr Seconds kSegmentsDuration = std::chrono::milliseconds(300);
constexpr Seconds kShortestSegment = std::chrono::milliseconds(5);

tuner::Workload workload_for(const planner::Problem& problem, const Kernel& kernel,
                             std::span<const Buffer> inputs) {
  if (inputs.empty()) return tuner::Workload::generate(problem.program, problem.typical, kernel);
  std::vector<Array> copies;
  for (const Buffer& input : inputs) copy(input, copies.emplace_back(input.type(), input.shape()));
  tuner::Workload workload(problem.program, problem.typical, std::move(copies), kernel.device());
  workload.run(workload.bind(kernel));
  return workload;
}

Kernel kernel_of(const jit::Request& request, const tile::Module& module) {
  const codegen::ObjectCode object = request.target.backend->emit(module);
  return jit::load_kernel(request.problem, object, request.target.require_runnable());
}

}  // namespace

GroupTimes time_groups(const jit::Request& request, const PlanAnalysis& analysed,
                       const Kernel& kernel, std::span<const Buffer> inputs, double call_seconds) {
  tuner::Workload workload = workload_for(request.problem, kernel, inputs);
  GroupTimes times{workload.time(workload.bind(kernel), kWholeDuration).median_seconds};
  if (analysed.groups.size() <= 1) {
    times.groups.assign(analysed.groups.size(), times.whole);
    return times;
  }

  // Segments share slots of the workspace, so they are timed in program order. All use the
  // workload's one workspace, so each finds what those before it left.
  times.groups.assign(analysed.groups.size(), 0.0);
  const Seconds duration = std::max(kSegmentsDuration / analysed.segments.size(), kShortestSegment);
  for (const Segment& segment : analysed.segments) {
    std::optional<double>& total = times.groups[segment.group];
    try {
      const Kernel alone = workload.bind(kernel_of(request, analysed.module_of(segment)));
      const double seconds = workload.time(alone, duration).median_seconds;
      if (total) *total += *total == 0 ? seconds : std::max(seconds - call_seconds, 0.0);
    } catch (const Error& error) {
      // A scatter that is repeated may move the positions that a later segment reads at.
      if (error.code() != ErrorCode::out_of_bounds) throw;
      total.reset();
    }
  }
  return times;
}

}  // namespace kiln::analysis
