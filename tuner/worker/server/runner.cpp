#include "tuner/worker/server/runner.h"

#include <algorithm>

#include "jit/compile.h"
#include "jit/self_test/guard.h"
#include "runtime/arguments.h"
#include "runtime/registry.h"

namespace kiln::tuner {

Runner::Runner(Task task, Device device)
    : task_(std::move(task)),
      target_(runtime::find_target(device, task_.target, task_.tf32)),
      flusher_(device, task_.threads) {
  if (task_.mma_sync_only) target_ = jit::without_warpgroups(target_);
  const planner::Machine machine = target_.backend->machine(task_.threads);
  for (planner::Problem& part : task_.parts) part.machine = machine;
  if (task_.whole) task_.whole->problem.machine = machine;
}

std::string Runner::compile(int part, std::string_view schedule) const {
  return jit::object_code(
      planner::plan(task_.parts.at(part), schedules::parse_directives(schedule, "<candidate>")),
      *target_.backend);
}

void Runner::prepare_whole(const std::vector<std::string_view>& defaults) {
  std::vector<Kernel> kernels;
  kernels.reserve(defaults.size());
  for (int part = 0; const std::string_view object : defaults)
    kernels.push_back(load(part++, object));
  const Whole& whole = task_.whole.value();
  whole_data_ = run_by_steps(whole, kernels, examples());
  task_.examples.clear();
}

std::vector<double> Runner::time_wholes(std::span<const WholeCode> wholes,
                                        InterleaveOptions options) {
  const Seconds start = steady_now();
  for (auto& [part, prepared] : prepared_) prepared.loaded.clear();
  Workload& workload = whole_data_.value().whole;
  const int last = static_cast<int>(task_.parts.size()) - 1;
  std::vector<Kernel> kernels;
  kernels.reserve(wholes.size());
  for (const WholeCode& code : wholes) {
    if (!code.parts.empty()) {
      kernels.push_back(
          workload.bind(load_whole(task_.whole.value(), task_.parts, code.parts, target_)));
      continue;
    }
    // The cut may have added constants after those of the one kernel.
    const std::vector<Buffer> inputs = workload.resident_inputs();
    std::vector<Buffer> constants;
    for (const int input :
         runtime::input_arguments(*task_.parts[last].program, runtime::Inputs::constant))
      constants.push_back(inputs[input]);
    kernels.push_back(load(last, code.one_kernel).bind(constants));
  }
  options.duration -= steady_now() - start;
  return time_kernels(workload, state_of_the_whole(), kernels, options);
}

Seconds Runner::prepare(int part, std::string_view default_object) {
  const CacheState state = task_.whole ? task_.whole->cache_states.at(part) : state_of_the_whole();
  Prepared& prepared =
      prepared_.try_emplace(part, workload_for(part, load(part, default_object)), state)
          .first->second;
  // The limit is on the host's memory.
  if (target_.device == Device::cpu()) prepared.workload.limit_workspace(task_.memory_limit);
  const Kernel& kernel = bound(part, default_object);
  if (task_.whole) prepared.workload.run(kernel);
  // The first time takes far longer.
  flusher_.evict(prepared.state.evicted_bytes);
  const ir::InterpreterOptions options{.tf32 = task_.tf32,
                                       .fast_math = task_.parts[part].fast_math};
  return prepared.validator.emplace(prepared.workload, kernel, task_.work, options).last_run();
}

std::vector<double> Runner::time_interleaved(int part, const std::vector<std::string_view>& objects,
                                             InterleaveOptions options) {
  const Seconds start = steady_now();
  Prepared& prepared = prepared_.at(part);
  // Each holds its own packed constants, which may be large.
  std::erase_if(prepared.loaded,
                [&](const auto& entry) { return std::ranges::count(objects, entry.first) == 0; });
  std::vector<Kernel> kernels;
  kernels.reserve(objects.size());
  for (const std::string_view object : objects) kernels.push_back(bound(part, object));
  options.duration -= steady_now() - start;
  return time_kernels(prepared.workload, prepared.state, kernels, options);
}

bool Runner::verify(int part, std::string_view object) {
  return prepared_.at(part).validator.value().check(bound(part, object));
}

Examples Runner::examples() const {
  Examples examples;
  for (const auto& [input, array] : task_.examples) examples.emplace(input, *array);
  return examples;
}

Workload Runner::workload_for(int part, const Kernel& kernel) {
  const planner::Problem& problem = task_.parts.at(part);
  if (task_.whole) {
    return {problem.program, problem.typical, std::move(whole_data_.value().part_inputs.at(part)),
            target_.device};
  }
  Workload workload = Workload::generate(problem.program, problem.typical, kernel, examples());
  task_.examples.clear();
  return workload;
}

CacheState Runner::state_of_the_whole() const {
  return {task_.cold_caches ? CacheFlusher::bytes_to_empty(target_.device, task_.threads) : 0};
}

Kernel Runner::load(int part, std::string_view object) const {
  return jit::load_kernel(task_.parts.at(part), object, target_.device);
}

const Kernel& Runner::bound(int part, std::string_view object) {
  Prepared& prepared = prepared_.at(part);
  auto found = prepared.loaded.find(object);
  if (found == prepared.loaded.end())
    found = prepared.loaded.emplace(object, prepared.workload.bind(load(part, object))).first;
  return found->second;
}

std::vector<double> Runner::time_kernels(Workload& workload, const CacheState& state,
                                         const std::vector<Kernel>& kernels,
                                         const InterleaveOptions& options) {
  const auto sample = [&](std::size_t kernel, Seconds duration) {
    return workload.time_in(state, flusher_, kernels[kernel], duration).median_seconds;
  };
  return tuner::time_interleaved(kernels.size(), sample, options);
}

}  // namespace kiln::tuner
