#include <kiln/explain.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "explain/diagnosis.h"
#include "explain/group_times.h"
#include "explain/roofline/probes.h"
#include "explain/state.h"
#include "jit/compile.h"
#include "jit/self_test/guard.h"
#include "runtime/executable.h"
#include "runtime/registry.h"
#include "support/fail.h"
#include "support/memory.h"
#include "tile/lower.h"

namespace kiln {
namespace {

using analysis::ExplanationState;

std::vector<analysis::Traffic> traffic_of(const std::vector<analysis::TensorAccess>& accesses) {
  std::vector<analysis::Traffic> traffic;
  traffic.reserve(accesses.size());
  for (const analysis::TensorAccess& access : accesses)
    traffic.push_back({access.tensor, access.bytes});
  return traffic;
}

analysis::GroupProfile counts_of(const analysis::GroupWork& group) {
  return {{group.name, group.tensors, group.why_apart, group.least.total, group.bytes()},
          traffic_of(group.reads),
          traffic_of(group.writes),
          std::max(std::round(group.executed.operations) - group.least.total, 0.0),
          std::round(group.executed.packed_bytes),
          group.in_order};
}

// For code that is a sequence of kernel launches. They come in the order of the segments, after
// those of binding.
void describe_kernels(ExplanationState& state, const analysis::PlanAnalysis& analysed) {
  const codegen::Backend& backend = *state.request.target.backend;
  const std::vector<std::int64_t>& sizes = state.request.problem.typical;
  const codegen::Inspection& inspection =
      state.inspection.emplace(backend.inspect(*state.module, sizes));
  const codegen::LaunchSequence& whole = inspection.listing.launches.value();
  state.workspace_bytes = whole.workspace_bytes;
  state.profile.kernels = inspection.usage;

  auto rest = std::span(state.profile.kernels).subspan(whole.binding.size());
  for (const analysis::Segment& segment : analysed.segments) {
    const codegen::Listing part = backend.listing(analysed.module_of(segment), sizes);
    const std::size_t count = std::min(part.launches.value().call.size(), rest.size());
    std::ranges::copy(rest.first(count),
                      std::back_inserter(state.profile.groups[segment.group].kernels));
    rest = rest.subspan(count);
  }
}

std::vector<analysis::TrialRecord> history_of(const ExplanationState& state) {
  if (!state.request.store) return {};
  const std::optional<cache::Tuning>& winner = state.selection.record;
  std::vector<analysis::TrialRecord> history;
  for (const cache::Trial& trial :
       state.request.store->trials_of(winner ? winner->key : jit::tuning_key(state.request))) {
    history.push_back({trial.elapsed_seconds, trial.seconds,
                       std::string(is_fault(trial.outcome) ? to_string(trial.outcome) : "")});
  }
  return history;
}

// The system would grant more than it has, and end the process when the pages are touched.
bool fits_in_memory(const ExplanationState& state) {
  const planner::Problem& problem = state.request.problem;
  double bytes = problem.machine.gpu ? 0 : static_cast<double>(state.workspace_bytes.value_or(0));
  for (const tile::Buffer& buffer : state.module->buffers) {
    if (buffer.space != tile::Space::argument && buffer.space != tile::Space::constant) continue;
    auto room = static_cast<double>(size_of(buffer.type));
    for (const ir::Expr& extent : buffer.shape)
      room *= static_cast<double>(ir::evaluate_size(extent, problem.typical));
    bytes += room;
  }
  return bytes < 0.5 * static_cast<double>(total_memory());
}

std::string obstacle_to_measuring(const ExplanationState& state, const ExplainOptions& options) {
  const runtime::Target& target = state.request.target;
  if (!options.measure) return "measuring is turned off";
  if (!target.runs_here()) return "this machine cannot run the target's code";
  if (runtime::runtime_of(target.device).is_simulated(target.device))
    return "the GPU is simulated, and its clock is no measurement";
  if (!fits_in_memory(state)) return "its data would take more than half of the memory";
  return {};
}

void measure(ExplanationState& state, const analysis::PlanAnalysis& analysed, const Kernel& kernel,
             std::span<const Buffer> inputs) {
  const jit::Request& request = state.request;
  const targets::Machine& machine = request.problem.machine;
  analysis::Profile& profile = state.profile;
  const auto watch_load = [&] {
    if (!machine.gpu)
      profile.busy_share = std::max(profile.busy_share, analysis::busy_share(machine.threads));
  };
  watch_load();
  analysis::RunContext context{
      analysis::ceilings_of(request.target, machine.threads, profile.is_busy()),
      state.selection.origin, machine.gpu};
  const analysis::GroupTimes times =
      time_groups(request, analysed, kernel, inputs, context.ceilings.call_seconds);
  watch_load();
  profile.ceilings = context.ceilings;
  profile.seconds = context.seconds = times.whole;
  for (std::size_t n = 0; n < analysed.groups.size(); ++n) {
    const std::optional<double> seconds = times.groups[n];
    if (!seconds) continue;
    analysis::GroupProfile& group = profile.groups[n];
    analysis::Diagnosis diagnosis = diagnose(analysed.groups[n], group.kernels, *seconds, context);
    group.verdict = std::move(diagnosis.verdict);
    group.roof = std::move(diagnosis.roof);
  }
}

// Example inputs give the sizes to describe.
CompileOptions with_sizes_of(const Program& program, CompileOptions options,
                             std::span<const Buffer> inputs) {
  if (inputs.empty()) return options;
  Sizes given = options.sizes;
  given.insert(given.end(), options.typical_sizes.begin(), options.typical_sizes.end());
  options.typical_sizes = runtime::infer_sizes(program, inputs, given);
  return options;
}

}  // namespace

Explanation explain(const Program& program, Device device, const CompileOptions& kernel,
                    const ExplainOptions& options) {
  auto state = std::make_shared<ExplanationState>();
  state->request =
      jit::make_request(program, device, with_sizes_of(program, kernel, options.inputs));
  // An explanation needs code to count and time, wherever that comes from.
  state->request.strict = false;
  state->request = jit::for_typical_call(state->request, jit::winners_of(state->request));
  const auto plan_and_lower = [&] {
    state->selection = jit::select_plan(state->request);
    state->module = tile::lower(state->selection.plan);
  };
  plan_and_lower();
  if (jit::is_refused(state->request, *state->module)) {
    state->request = jit::without_warpgroups(std::move(state->request));
    plan_and_lower();
  }

  const jit::Request& request = state->request;
  const analysis::PlanAnalysis analysed =
      analysis::analyse_plan(state->selection.plan, state->selection.record.has_value());
  analysis::Profile& profile = state->profile;
  profile.chip = request.target.chip;
  profile.is_gpu = request.problem.machine.gpu.has_value();
  profile.fast_math = request.problem.fast_math;
  profile.history = history_of(*state);
  for (const analysis::GroupWork& group : analysed.groups)
    profile.groups.push_back(counts_of(group));

  const auto load_or_compile = [&] {
    const auto& [plan, origin, record] = state->selection;
    return jit::load_or_compile({request, origin, record}, plan, *state->module);
  };
  std::optional<jit::Compiled> compiled;
  if (profile.is_gpu) {
    describe_kernels(*state, analysed);
  } else if (request.target.runs_here()) {
    compiled = load_or_compile();
    state->workspace_bytes = compiled->executable->workspace_bytes(request.problem.typical,
                                                                   request.problem.machine.threads);
  }

  profile.why_unmeasured = obstacle_to_measuring(*state, options);
  if (!profile.why_unmeasured.empty()) return ExplanationState::handle(std::move(state));
  try {
    if (!compiled) compiled = load_or_compile();
    measure(*state, analysed, jit::kernel_of(*compiled), options.inputs);
  } catch (const Error& error) {
    // The counts are still worth having if guessed sizes or random data do not suit the program.
    if (!options.inputs.empty() || error.code() == ErrorCode::internal) throw;
    profile.why_unmeasured = error.what();
  }
  return ExplanationState::handle(std::move(state));
}

const analysis::Profile& analysis::profile_of(const Explanation& explanation) {
  return ExplanationState::of(explanation).profile;
}

std::string_view to_string(Explanation::Bound bound) {
  if (bound == Explanation::Bound::overhead) return "overhead";
  return bound == Explanation::Bound::compute ? "compute" : "memory";
}

std::vector<Explanation::Group> Explanation::groups() const {
  return {state_->profile.groups.begin(), state_->profile.groups.end()};
}

std::optional<double> Explanation::seconds() const { return state_->profile.seconds; }

Schedule Explanation::schedule() const {
  return schedules::schedule_from(state_->selection.plan.named);
}

ScheduleOrigin Explanation::origin() const { return state_->selection.origin; }

Sizes Explanation::sizes() const {
  const planner::Problem& problem = state_->request.problem;
  return runtime::named_sizes(*problem.program, problem.typical);
}

std::string Explanation::loops() const { return tile::to_text(*state_->module); }

std::optional<std::size_t> Explanation::workspace_bytes() const { return state_->workspace_bytes; }

std::string Explanation::resources() const {
  return state_->profile.is_gpu ? codegen::to_text(state_->profile.kernels) : "";
}

std::string Explanation::source() const {
  if (state_->inspection) return state_->inspection->listing.source;
  const jit::Request& request = state_->request;
  return request.target.backend->listing(*state_->module, request.problem.typical).source;
}

std::string Explanation::assembly() const {
  if (state_->inspection) return state_->inspection->assembly;
  const jit::Request& request = state_->request;
  return request.target.backend->inspect(*state_->module, request.problem.typical).assembly;
}

}  // namespace kiln
