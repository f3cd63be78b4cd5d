#include <kiln/explain.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "explain/findings.h"
#include "explain/group_times.h"
#include "explain/roofline/probes.h"
#include "explain/verdict.h"
#include "jit/compile.h"
#include "runtime/executable.h"
#include "support/fail.h"
#include "support/memory.h"
#include "tile/lower.h"

namespace kiln {
namespace {

using analysis::Findings;

std::vector<analysis::Traffic> traffic_of(const std::vector<analysis::Flow>& flows) {
  std::vector<analysis::Traffic> traffic;
  traffic.reserve(flows.size());
  for (const analysis::Flow& flow : flows) traffic.push_back({flow.tensor, flow.bytes});
  return traffic;
}

analysis::GroupAccount counts_of(const analysis::Group& group) {
  return {{group.name, group.tensors, group.why_apart, group.least.total, group.bytes()},
          traffic_of(group.reads),
          traffic_of(group.writes),
          std::max(std::round(group.performed.operations) - group.least.total, 0.0),
          std::round(group.performed.packed_bytes),
          group.in_order};
}

// The launches come in the order of the steps, after those of binding.
void share_out_kernels(Findings& findings, const analysis::Survey& survey,
                       const codegen::LaunchSequence& launches) {
  const jit::Request& request = findings.request;
  auto rest = std::span(findings.account.kernels).subspan(launches.binding.size());
  for (const analysis::Step& step : survey.steps) {
    const codegen::Listing own =
        request.target.backend->listing(survey.module_of(step), request.problem.typical);
    const std::size_t count = std::min(own.launches.value().call.size(), rest.size());
    std::ranges::copy(rest.first(count),
                      std::back_inserter(findings.account.groups[step.group].kernels));
    rest = rest.subspan(count);
  }
}

std::vector<analysis::Attempt> history_of(const Findings& findings) {
  if (!findings.request.store) return {};
  const std::optional<cache::Tuning>& winner = findings.selection.record;
  std::vector<analysis::Attempt> history;
  for (const cache::Trial& trial : findings.request.store->trials_of(
           winner ? winner->key : jit::tuning_key(findings.request))) {
    history.push_back({trial.elapsed_seconds, trial.seconds,
                       std::string(is_fault(trial.outcome) ? to_string(trial.outcome) : "")});
  }
  return history;
}

// The system would grant more than it has, and end the process when the pages are touched.
bool fits_in_memory(const Findings& findings) {
  const planner::Problem& problem = findings.request.problem;
  double bytes =
      problem.machine.gpu ? 0 : static_cast<double>(findings.workspace_bytes.value_or(0));
  for (const tile::Buffer& buffer : findings.module->buffers) {
    if (buffer.space != tile::Space::argument && buffer.space != tile::Space::constant) continue;
    auto room = static_cast<double>(size_of(buffer.type));
    for (const ir::Expr& extent : buffer.shape)
      room *= static_cast<double>(ir::evaluate_size(extent, problem.typical));
    bytes += room;
  }
  return bytes < 0.5 * static_cast<double>(total_memory());
}

std::string obstacle_to_measuring(const Findings& findings, const ExplainOptions& options) {
  const runtime::Target& target = findings.request.target;
  if (!options.measure) return "measuring is turned off";
  if (!target.runs_here()) return "this machine cannot run the target's code";
  if (analysis::is_simulated(target))
    return "the GPU is simulated, and its clock is no measurement";
  if (!fits_in_memory(findings)) return "its data would take more than half of the memory";
  return {};
}

void measure(Findings& findings, const analysis::Survey& survey, const Kernel& kernel,
             std::span<const Buffer> inputs) {
  const jit::Request& request = findings.request;
  const targets::Machine& machine = request.problem.machine;
  analysis::Account& account = findings.account;
  const auto watch_load = [&] {
    if (!machine.gpu)
      account.busy_share = std::max(account.busy_share, analysis::busy_share(machine.threads));
  };
  watch_load();
  analysis::Circumstances circumstances{
      analysis::ceilings_of(request.target, machine.threads, account.is_busy()),
      findings.selection.origin, machine.gpu};
  const analysis::GroupTimes times =
      time_groups(request, survey, kernel, inputs, circumstances.ceilings.call_seconds);
  watch_load();
  account.ceilings = circumstances.ceilings;
  account.seconds = circumstances.seconds = times.whole;
  for (std::size_t n = 0; n < survey.groups.size(); ++n) {
    const std::optional<double> seconds = times.groups[n];
    if (!seconds) continue;
    analysis::GroupAccount& group = account.groups[n];
    analysis::Judgement judgement = judge(survey.groups[n], group.kernels, *seconds, circumstances);
    group.verdict = std::move(judgement.verdict);
    group.roof = std::move(judgement.roof);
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
  auto findings = std::make_shared<Findings>();
  findings->request =
      jit::make_request(program, device, with_sizes_of(program, kernel, options.inputs));
  // An explanation needs code to count and time, wherever that comes from.
  findings->request.strict = false;
  findings->selection = jit::select_plan(findings->request);
  findings->module = tile::lower(findings->selection.plan);

  const jit::Request& request = findings->request;
  const analysis::Survey survey =
      analysis::survey(findings->selection.plan, findings->selection.record.has_value());
  analysis::Account& account = findings->account;
  account.chip = request.target.chip;
  account.fast_math = request.problem.fast_math;
  account.history = history_of(*findings);
  for (const analysis::Group& group : survey.groups) account.groups.push_back(counts_of(group));

  const std::vector<std::int64_t>& sizes = request.problem.typical;
  const jit::Candidate chosen{request, findings->selection.origin, findings->selection.record};
  std::optional<jit::Compiled> executable;
  if (request.problem.machine.gpu) {
    const codegen::Backend& backend = *request.target.backend;
    const codegen::LaunchSequence launches =
        backend.listing(*findings->module, sizes).launches.value();
    findings->workspace_bytes = launches.workspace_bytes;
    account.is_gpu = true;
    account.kernels = backend.usage(*findings->module, sizes);
    share_out_kernels(*findings, survey, launches);
  } else if (request.target.runs_here()) {
    executable = jit::load_or_compile(chosen);
    findings->workspace_bytes =
        executable.value().executable->workspace_bytes(sizes, request.problem.machine.threads);
  }

  account.why_unmeasured = obstacle_to_measuring(*findings, options);
  if (!account.why_unmeasured.empty()) return Findings::handle(std::move(findings));
  try {
    if (!executable) executable = jit::load_or_compile(chosen);
    measure(*findings, survey, jit::kernel_of(executable.value()), options.inputs);
  } catch (const Error& error) {
    // The counts are still worth having if guessed sizes or random data do not suit the program.
    if (!options.inputs.empty() || error.code() == ErrorCode::internal) throw;
    account.why_unmeasured = error.what();
  }
  return Findings::handle(std::move(findings));
}

const analysis::Account& analysis::account_of(const Explanation& explanation) {
  return Findings::of(explanation).account;
}

std::string_view to_string(Explanation::Bound bound) {
  if (bound == Explanation::Bound::overhead) return "overhead";
  return bound == Explanation::Bound::compute ? "compute" : "memory";
}

std::vector<Explanation::Group> Explanation::groups() const {
  return {findings_->account.groups.begin(), findings_->account.groups.end()};
}

std::optional<double> Explanation::seconds() const { return findings_->account.seconds; }

Schedule Explanation::schedule() const {
  return schedules::schedule_from(findings_->selection.plan.named);
}

ScheduleOrigin Explanation::origin() const { return findings_->selection.origin; }

Sizes Explanation::sizes() const {
  const planner::Problem& problem = findings_->request.problem;
  return runtime::named_sizes(*problem.program, problem.typical);
}

std::string Explanation::loops() const { return tile::to_text(*findings_->module); }

std::optional<std::size_t> Explanation::workspace_bytes() const {
  return findings_->workspace_bytes;
}

std::string Explanation::resources() const {
  return findings_->account.is_gpu ? codegen::to_text(findings_->account.kernels) : "";
}

std::string Explanation::source() const {
  return findings_->request.target.backend
      ->listing(*findings_->module, findings_->request.problem.typical)
      .source;
}

std::string Explanation::assembly() const {
  return findings_->request.target.backend->assembly(*findings_->module);
}

}  // namespace kiln
