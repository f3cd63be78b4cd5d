#include "explain/measure.h"

#include <algorithm>
#include <set>

#include "explain/diagnosis.h"
#include "explain/group_times.h"
#include "explain/roofline/probes.h"
#include "runtime/arguments.h"
#include "runtime/registry.h"
#include "support/memory.h"
#include "tuner/measure/steps.h"

namespace kiln::analysis {
namespace {

constexpr Seconds kWholeDuration = std::chrono::milliseconds(150);
/// For all the parts of a large program together, and for all their groups.
constexpr Seconds kPartsDuration = std::chrono::milliseconds(500);
constexpr Seconds kGroupsDuration = std::chrono::milliseconds(1000);
/// For those of a small one.
constexpr Seconds kFewGroupsDuration = std::chrono::milliseconds(300);

double bytes_of(DType type, std::span<const ir::Expr> shape, std::span<const std::int64_t> sizes) {
  auto bytes = static_cast<double>(size_of(type));
  for (const ir::Expr& extent : shape)
    bytes *= static_cast<double>(ir::evaluate_size(extent, sizes));
  return bytes;
}

// The system would grant more than it has, and end the process when the pages are touched.
bool fits_in_memory(const ExplanationState& state) {
  const planner::Problem& whole = state.request.problem;
  double bytes = whole.machine.gpu ? 0 : static_cast<double>(state.workspace_bytes.value_or(0));
  for (int argument = 0; argument < runtime::argument_count(*whole.program); ++argument) {
    const ir::TensorInfo& tensor =
        whole.program->tensors[runtime::tensor_of(*whole.program, argument)];
    bytes += bytes_of(tensor.type, tensor.shape, whole.typical);
  }
  for (std::size_t n = 0; n < state.kernels.size(); ++n) {
    const ExplainedKernel& kernel = state.kernels[n];
    for (const tile::Buffer& buffer : kernel.module->buffers) {
      // A part is also timed on a copy of its arguments.
      const int steps = state.parted ? static_cast<int>(state.parted->parts[n].steps.size()) : 1;
      const int copies = buffer.space == tile::Space::constant                   ? steps
                         : buffer.space == tile::Space::argument && state.parted ? 1
                                                                                 : 0;
      if (copies > 0)
        bytes += copies * bytes_of(buffer.type, buffer.shape, kernel.request.problem.typical);
    }
  }
  return bytes < 0.5 * static_cast<double>(total_memory());
}

/// Notes in each group what it reads of the arguments that the rest of the program evicts.
void mark_cold_reads(ExplainedKernel& kernel, const tuner::CacheState& state) {
  const ir::Program& program = *kernel.request.problem.program;
  std::set<std::string> cold;
  for (int input = 0; input < program.input_count && state.evicted_bytes > 0; ++input) {
    if (std::ranges::count(state.warm_arguments, input) == 0)
      cold.insert(program.tensors[input].name);
  }
  for (GroupWork& group : kernel.analysed.groups) {
    group.evicted_bytes = static_cast<double>(state.evicted_bytes);
    for (const TensorAccess& read : group.reads)
      group.cold_bytes += cold.contains(read.tensor) ? read.bytes : 0;
  }
}

class Measuring {
 public:
  Measuring(ExplanationState& state, std::span<const Buffer> inputs)
      : state_(state),
        profile_(state.profile),
        problem_(state.request.problem),
        examples_(tuner::examples_of(inputs)),
        flusher_(state.request.target.device, problem_.machine.threads) {}

  void run() && {
    for (ExplainedKernel& kernel : state_.kernels)
      kernels_.push_back(jit::kernel_of(kernel.load_or_compile()));
    watch_load();
    ceilings_ = ceilings_of(state_.request.target, problem_.machine.threads, profile_.is_busy());
    const double seconds = state_.parted ? time_by_parts() : time_one_kernel();
    watch_load();

    profile_.ceilings = ceilings_;
    profile_.seconds = seconds;
    double total = 0;
    for (std::size_t n = 0; n < times_.size(); ++n)
      total += profile_.parts[n].count * times_[n].whole;
    for (std::size_t n = 0; n < times_.size(); ++n) {
      if (profile_.parts[n].count > 0) judge_part(n, total);
    }
  }

 private:
  void watch_load() {
    if (problem_.machine.gpu) return;
    profile_.busy_share = std::max(profile_.busy_share, busy_share(problem_.machine.threads));
  }

  double time_one_kernel() {
    tuner::Workload workload =
        tuner::Workload::generate(problem_.program, problem_.typical, kernels_.front(), examples_);
    time_part(0, {workload, flusher_, {}, kWholeDuration, kFewGroupsDuration});
    return times_.front().whole;
  }

  double time_by_parts() {
    std::vector<tuner::Work> work;
    std::vector<jit::Compiled> code;
    for (ExplainedKernel& kernel : state_.kernels) {
      work.push_back(tuner::work_of(kernel.request.problem));
      code.push_back(kernel.load_or_compile());
    }
    const tuner::Whole whole = tuner::whole_of(*state_.parted, work, false);
    tuner::PartedData data = tuner::run_by_steps(whole, kernels_, examples_);
    const Kernel linked = data.whole.bind(jit::link(*state_.parted, std::move(code)));
    // The first call, which may be the only one that there is time for, touches fresh pages.
    data.whole.run(linked);
    const double seconds = data.whole.time(linked, kPartsDuration).median_seconds;

    const std::size_t count = state_.kernels.size();
    for (std::size_t n = 0; n < count; ++n) {
      if (profile_.parts[n].count == 0) {
        times_.emplace_back();
        continue;
      }
      const planner::Problem& own = state_.kernels[n].request.problem;
      tuner::Workload workload(own.program, own.typical, std::move(data.part_inputs[n]),
                               kernels_[n].device());
      mark_cold_reads(state_.kernels[n], whole.cache_states[n]);
      time_part(n, {workload, flusher_, whole.cache_states[n], kPartsDuration / count,
                    kGroupsDuration / count});
    }
    return seconds;
  }

  void time_part(std::size_t n, const TimingSetup& setup) {
    const ExplainedKernel& kernel = state_.kernels[n];
    times_.push_back(
        time_groups(kernel.request, kernel.analysed, kernels_[n], setup, ceilings_.call_seconds));
  }

  void judge_part(std::size_t n, double total) {
    PartProfile& part = profile_.parts[n];
    part.seconds = times_[n].whole;
    part.share = part.count * times_[n].whole / total;
    const RunContext context{ceilings_, part.origin, problem_.machine.gpu, total / part.count};
    for (std::size_t own = 0; own < part.group_count; ++own) {
      const std::optional<double> seconds = times_[n].groups[own];
      if (!seconds) continue;
      GroupProfile& group = profile_.groups[part.first_group + own];
      Diagnosis diagnosis =
          diagnose(state_.kernels[n].analysed.groups[own], group.kernels, *seconds, context);
      group.verdict = std::move(diagnosis.verdict);
      group.roof = std::move(diagnosis.roof);
    }
  }

  ExplanationState& state_;
  Profile& profile_;
  const planner::Problem& problem_;
  tuner::Examples examples_;
  tuner::CacheFlusher flusher_;
  Ceilings ceilings_;
  /// These two have an entry for each of the state's kernels.
  std::vector<Kernel> kernels_;
  std::vector<GroupTimes> times_;
};

}  // namespace

std::string obstacle_to_measuring(const ExplanationState& state) {
  const runtime::Target& target = state.request.target;
  if (!target.runs_here()) return "this machine cannot run the target's code";
  if (runtime::runtime_of(target.device).is_simulated(target.device))
    return "the GPU is simulated, and its clock is no measurement";
  if (!fits_in_memory(state)) return "its data would take more than half of the memory";
  return {};
}

void measure(ExplanationState& state, std::span<const Buffer> inputs) {
  Measuring(state, inputs).run();
}

}  // namespace kiln::analysis
