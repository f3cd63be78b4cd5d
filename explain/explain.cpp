#include <kiln/explain.h>

#include <algorithm>
#include <functional>

#include "explain/measure.h"
#include "explain/report/descriptions.h"
#include "explain/state.h"
#include "ir/loops.h"
#include "parts/pointwise_loops.h"
#include "runtime/cpu/processors.h"
#include "runtime/executable.h"
#include "runtime/sequence.h"
#include "support/fail.h"
#include "support/in_parallel.h"
#include "support/stack.h"
#include "tuner/measure/whole.h"

namespace kiln {
namespace {

using analysis::ExplainedKernel;
using analysis::ExplanationState;

/// Of a GPU's workspace.
constexpr std::size_t kDeviceAlignment = 256;

// Example inputs give the sizes to describe.
CompileOptions with_sizes_of(const Program& program, CompileOptions options,
                             std::span<const Buffer> inputs) {
  if (inputs.empty()) return options;
  Sizes given = options.sizes;
  given.insert(given.end(), options.typical_sizes.begin(), options.typical_sizes.end());
  options.typical_sizes = runtime::infer_sizes(program, inputs, given);
  return options;
}

// A size that was only guessed takes the value that a part was tuned for, and has it in all parts.
void settle_sizes(jit::PartedRequest& parted) {
  jit::Request& whole = parted.whole;
  const auto give_sizes = [&](jit::Part& part) {
    parted.give_sizes(part.request, parted.partition.steps[part.steps.front()]);
  };
  for (jit::Part& part : parted.parts) {
    if (runtime::all_known(whole.stated)) break;
    give_sizes(part);
    const jit::Candidate first =
        jit::candidates_for(part.request, jit::winners_of(part.request)).front();
    if (!first.record) continue;
    for (int own = 0; const int size : parted.partition.steps[part.steps.front()].sizes) {
      const std::int64_t tuned = first.request.problem.typical[own++];
      if (size < std::ssize(whole.stated)) whole.stated[size] = whole.problem.typical[size] = tuned;
    }
  }
  whole.stated.assign(whole.problem.typical.begin(), whole.problem.typical.end());
  for (jit::Part& part : parted.parts) give_sizes(part);
}

void explain_kernels(ExplanationState& state) {
  if (!state.parted) {
    state.request = state.kernels.emplace_back(analysis::explain_kernel(state.request)).request;
    state.workspace_bytes = state.kernels.front().workspace_bytes;
    return;
  }
  jit::PartedRequest& parted = *state.parted;
  settle_sizes(parted);
  state.request = parted.whole;
  state.kernels.resize(parted.parts.size());
  in_parallel(parted.parts.size(), runtime::available_threads(), [&](std::size_t n) {
    state.kernels[n] =
        with_large_stack([&] { return analysis::explain_kernel(parted.parts[n].request); });
  });

  const ExplainedKernel& first = state.kernels.front();
  if (!first.workspace_bytes) return;
  std::size_t scratch = 0;
  for (std::size_t n = 0; n < parted.parts.size(); ++n) {
    if (jit::steps_in_a_call(parted, parted.parts[n]) > 0)
      scratch = std::max(scratch, state.kernels[n].workspace_bytes.value());
  }
  state.workspace_bytes = runtime::bound_workspace_bytes(
      parted.partition, parted.whole.problem.typical, scratch,
      first.compiled ? first.compiled->executable->memory_alignment : kDeviceAlignment);
}

std::vector<analysis::LoopProfile> loops_of(const jit::PartedRequest& parted) {
  const planner::Problem& problem = parted.whole.problem;
  const ir::Program& program = *problem.program;
  std::vector<analysis::LoopProfile> loops;
  for (const ir::LoopInfo& loop : program.loops) {
    const std::int64_t block = parted.time_blocks[loops.size()];
    const std::int64_t steps =
        ir::evaluate_size(program.indices[loop.index].extent, problem.typical);
    loops.push_back({.name = program.tensors[end_of_body(loop)].name,
                     .index = program.indices[loop.index].name,
                     .steps = std::max<std::int64_t>(steps, 0),
                     .block = block,
                     .has_until = loop.until >= 0,
                     .is_in_registers = block != 1 && with_large_stack([&] {
                                          return parts::as_pointwise(program, loop).has_value();
                                        })});
  }
  return loops;
}

analysis::Profile profile_of_counts(const ExplanationState& state) {
  const jit::Request& request = state.request;
  analysis::Profile profile{.chip = request.target.chip,
                            .fast_math = request.problem.fast_math,
                            .is_gpu = request.problem.machine.gpu.has_value(),
                            .is_parted = state.parted.has_value()};
  if (state.parted) profile.loops = loops_of(*state.parted);
  for (std::size_t n = 0; n < state.kernels.size(); ++n) {
    const ExplainedKernel& kernel = state.kernels[n];
    analysis::PartProfile& part = profile.parts.emplace_back();
    if (state.parted) {
      part.name = jit::name_of(state.parted->parts[n]);
      part.fingerprint = state.parted->parts[n].fingerprint;
      part.count = jit::steps_in_a_call(*state.parted, state.parted->parts[n]);
      part.is_constant =
          state.parted->partition.steps[state.parted->parts[n].steps.front()].is_constant;
    }
    part.origin = kernel.selection.origin;
    part.history = kernel.history;
    if (kernel.inspection) part.kernels = kernel.inspection->usage;
    part.first_group = profile.groups.size();
    part.group_count = part.count > 0 ? kernel.groups.size() : 0;
    for (std::size_t own = 0; own < part.group_count; ++own)
      profile.groups.emplace_back(kernel.groups[own]).count = part.count;
  }
  return profile;
}

/// The text of each kernel. Those of parts have headings, which `open` and `close` make comments.
std::string of_each_kernel(const ExplanationState& state, std::string_view open,
                           std::string_view close,
                           const std::function<std::string(const ExplainedKernel&)>& text_of) {
  if (!state.parted) return text_of(state.kernels.front());
  std::vector<std::string> texts(state.kernels.size());
  in_parallel(texts.size(), runtime::available_threads(), [&](std::size_t n) {
    texts[n] = with_large_stack([&] { return text_of(state.kernels[n]); });
  });
  std::string all;
  for (std::size_t n = 0; n < texts.size(); ++n) {
    all += fmt::format("{}{}{}{}\n{}", n > 0 ? "\n" : "", open,
                       report::part_heading(state.profile, n), close, texts[n]);
  }
  return all;
}

}  // namespace

Explanation explain(const Program& program, Device device, const CompileOptions& kernel,
                    const ExplainOptions& options) {
  auto state = std::make_shared<ExplanationState>();
  state->request =
      jit::make_request(program, device, with_sizes_of(program, kernel, options.inputs));
  // An explanation needs code to count and time, wherever that comes from.
  state->request.strict = false;
  state->parted = jit::cut_unless_tuned_whole(state->request);
  if (state->parted) state->parted = tuner::with_bounded_loops(std::move(*state->parted));
  explain_kernels(*state);
  analysis::Profile& profile = state->profile = profile_of_counts(*state);

  profile.why_unmeasured =
      options.measure ? obstacle_to_measuring(*state) : "measuring is turned off";
  try {
    if (profile.why_unmeasured.empty()) measure(*state, options.inputs);
  } catch (const Error& error) {
    // The counts are still worth having if guessed sizes or random data do not suit the program.
    if (!options.inputs.empty() || error.code() == ErrorCode::internal) throw;
    profile.why_unmeasured = error.what();
  }
  for (ExplainedKernel& explained : state->kernels) explained.compiled.reset();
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

std::vector<Explanation::Part> Explanation::parts() const {
  std::vector<Part> parts;
  if (!state_->parted) return parts;
  for (const analysis::PartProfile& part : state_->profile.parts) {
    const auto groups = state_->profile.groups_of(part);
    parts.push_back({part.name,
                     part.count,
                     part.origin,
                     part.seconds,
                     part.share,
                     {groups.begin(), groups.end()}});
  }
  return parts;
}

std::optional<double> Explanation::seconds() const { return state_->profile.seconds; }

Schedule Explanation::schedule() const {
  if (!state_->parted)
    return schedules::schedule_from(state_->kernels.front().selection.plan.named);
  std::vector<schedules::Directives> complete;
  complete.reserve(state_->kernels.size());
  for (const ExplainedKernel& kernel : state_->kernels)
    complete.push_back(kernel.selection.plan.numbered);
  return jit::schedule_of_parts(*state_->parted, complete);
}

ScheduleOrigin Explanation::origin() const {
  std::vector<ScheduleOrigin> origins;
  origins.reserve(state_->kernels.size());
  for (const ExplainedKernel& kernel : state_->kernels) origins.push_back(kernel.selection.origin);
  return jit::origin_of_parts(origins);
}

Sizes Explanation::sizes() const {
  const planner::Problem& problem = state_->request.problem;
  return runtime::named_sizes(*problem.program, problem.typical);
}

std::string Explanation::loops() const {
  return of_each_kernel(*state_, "# ", "", [](const ExplainedKernel& kernel) {
    return tile::to_text(*kernel.module);
  });
}

std::optional<std::size_t> Explanation::workspace_bytes() const { return state_->workspace_bytes; }

std::string Explanation::resources() const {
  if (!state_->profile.is_gpu) return "";
  return of_each_kernel(*state_, "", "", [](const ExplainedKernel& kernel) {
    return codegen::to_text(kernel.inspection.value().usage);
  });
}

std::string Explanation::source() const {
  return of_each_kernel(*state_, state_->profile.is_gpu ? "// " : "; ", "",
                        &ExplainedKernel::source);
}

std::string Explanation::assembly() const {
  return of_each_kernel(*state_, "/* ", " */", &ExplainedKernel::assembly);
}

}  // namespace kiln
