#include "explain/group_times.h"

#include <algorithm>

#include "jit/compile.h"
#include "runtime/cpu/processors.h"
#include "support/fail.h"
#include "support/in_parallel.h"

namespace kiln::analysis {
namespace {

constexpr Seconds kShortestSegment = std::chrono::milliseconds(5);

std::vector<codegen::ObjectCode> compile_segments(const jit::Request& request,
                                                  const PlanAnalysis& analysed) {
  std::vector<codegen::ObjectCode> objects(analysed.segments.size());
  in_parallel(objects.size(), runtime::available_threads(), [&](std::size_t n) {
    objects[n] = request.target.backend->emit(analysed.module_of(analysed.segments[n]));
  });
  return objects;
}

}  // namespace

GroupTimes time_groups(const jit::Request& request, const PlanAnalysis& analysed,
                       const Kernel& kernel, const TimingSetup& setup, double call_seconds) {
  const auto seconds_of = [&](const Kernel& timed, Seconds duration) {
    return setup.workload
        .time_in(setup.cache_state, setup.flusher, setup.workload.bind(timed), duration)
        .median_seconds;
  };
  GroupTimes times{seconds_of(kernel, setup.whole_duration)};
  if (analysed.groups.size() <= 1) {
    times.groups.assign(analysed.groups.size(), times.whole);
    return times;
  }

  // Segments share slots of the workspace, so they are timed in program order. All use the
  // workload's one workspace, so each finds what those before it left.
  times.groups.assign(analysed.groups.size(), 0.0);
  const Seconds duration =
      std::max(setup.groups_duration / analysed.segments.size(), kShortestSegment);
  const std::vector<codegen::ObjectCode> objects = compile_segments(request, analysed);
  for (std::size_t n = 0; const Segment& segment : analysed.segments) {
    std::optional<double>& total = times.groups[segment.group];
    try {
      const double seconds = seconds_of(
          jit::load_kernel(request.problem, objects[n++], request.target.require_runnable()),
          duration);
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
