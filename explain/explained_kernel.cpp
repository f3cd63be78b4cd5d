#include "explain/explained_kernel.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "jit/self_test/guard.h"
#include "runtime/executable.h"
#include "tile/lower.h"

namespace kiln::analysis {
namespace {

std::vector<Traffic> traffic_of(const std::vector<TensorAccess>& accesses) {
  std::vector<Traffic> traffic;
  traffic.reserve(accesses.size());
  for (const TensorAccess& access : accesses) traffic.push_back({access.tensor, access.bytes});
  return traffic;
}

GroupProfile counts_of(const GroupWork& group) {
  return {{group.name, group.tensors, group.why_apart, group.least.total, group.bytes()},
          traffic_of(group.reads),
          traffic_of(group.writes),
          std::max(std::round(group.executed.operations) - group.least.total, 0.0),
          std::round(group.executed.packed_bytes),
          group.in_order};
}

// For code that is a sequence of kernel launches. They come in the order of the segments, after
// those of binding.
void describe_launches(ExplainedKernel& kernel) {
  const codegen::Backend& backend = *kernel.request.target.backend;
  const std::vector<std::int64_t>& sizes = kernel.request.problem.typical;
  const codegen::Inspection& inspection =
      kernel.inspection.emplace(backend.inspect(*kernel.module, sizes));
  const codegen::LaunchSequence& whole = inspection.listing.launches.value();
  kernel.workspace_bytes = whole.workspace_bytes;

  auto rest = std::span(inspection.usage).subspan(whole.binding.size());
  for (const Segment& segment : kernel.analysed.segments) {
    const codegen::Listing own = backend.listing(kernel.analysed.module_of(segment), sizes);
    const std::size_t count = std::min(own.launches.value().call.size(), rest.size());
    std::ranges::copy(rest.first(count), std::back_inserter(kernel.groups[segment.group].kernels));
    rest = rest.subspan(count);
  }
}

std::vector<TrialRecord> history_of(const ExplainedKernel& kernel) {
  if (!kernel.request.store) return {};
  const std::optional<cache::Tuning>& winner = kernel.selection.record;
  std::vector<TrialRecord> history;
  for (const cache::Trial& trial :
       kernel.request.store->trials_of(winner ? winner->key : jit::tuning_key(kernel.request))) {
    history.push_back({trial.elapsed_seconds, trial.seconds,
                       std::string(is_fault(trial.outcome) ? to_string(trial.outcome) : "")});
  }
  return history;
}

}  // namespace

const jit::Compiled& ExplainedKernel::load_or_compile() {
  const auto& [plan, origin, record] = selection;
  if (!compiled) compiled = jit::load_or_compile({request, origin, record}, plan, *module);
  return *compiled;
}

std::string ExplainedKernel::source() const {
  if (inspection) return inspection->listing.source;
  return request.target.backend->listing(*module, request.problem.typical).source;
}

std::string ExplainedKernel::assembly() const {
  if (inspection) return inspection->assembly;
  return request.target.backend->inspect(*module, request.problem.typical).assembly;
}

ExplainedKernel explain_kernel(const jit::Request& general) {
  ExplainedKernel kernel{jit::for_typical_call(general, jit::winners_of(general))};
  const auto plan_and_lower = [&] {
    kernel.selection = jit::select_plan(kernel.request);
    kernel.module = tile::lower(kernel.selection.plan);
  };
  plan_and_lower();
  if (jit::is_refused(kernel.request, *kernel.module)) {
    kernel.request = jit::without_warpgroups(std::move(kernel.request));
    plan_and_lower();
  }

  kernel.analysed = analyse_plan(kernel.selection.plan, kernel.selection.record.has_value());
  kernel.history = history_of(kernel);
  for (const GroupWork& group : kernel.analysed.groups) kernel.groups.push_back(counts_of(group));

  const planner::Problem& problem = kernel.request.problem;
  if (problem.machine.gpu) {
    describe_launches(kernel);
  } else if (kernel.request.target.runs_here()) {
    kernel.workspace_bytes = kernel.load_or_compile().executable->workspace_bytes(
        problem.typical, problem.machine.threads);
  }
  return kernel;
}

}  // namespace kiln::analysis
