#include "tuner/tasks.h"

#include <kiln/device_array.h>
#include <xxhash.h>

#include <algorithm>

#include "ir/held_values.h"
#include "support/types.h"
#include "tuner/measure/workload.h"

namespace kiln::tuner {
namespace {

/// Held floats beyond this many are weights, for which random ones do as well, and cost less.
constexpr std::int64_t kMostHeldFloats = 1 << 20;

void add_examples(Task& task, const ir::Program& program, std::span<const Buffer> inputs) {
  for (int input = 0; const Buffer& example : inputs) {
    Array dense(example.type(), example.shape());
    copy(example, dense);
    task.examples[input++] = std::make_shared<const Array>(std::move(dense));
  }
  for (int input = ir::given_input_count(program); input < program.input_count; ++input) {
    const std::shared_ptr<const Array>& held = program.tensors[input].values;
    if (!inputs.empty() || !is_float(held->type()) || held->element_count() <= kMostHeldFloats)
      task.examples[input] = held;
  }
  std::uint64_t hash = 0;
  for (const auto& [input, array] : task.examples)
    hash = XXH3_64bits_withSeed(array->data(), bytes_of(*array).size(), hash);
  if (!task.examples.empty()) task.examples_hash = fmt::format(" {}", hash);
}

}  // namespace

Task task_of(const jit::Request& request, std::vector<planner::Problem> parts,
             std::optional<Whole> whole, const TuneOptions& options) {
  const planner::Machine& machine = request.problem.machine;
  // The checks of all parts together take a few hundredths of the budget.
  const double share = std::min(options.budget.count(), 30.0) / static_cast<double>(parts.size());
  Task task{.parts = std::move(parts),
            .whole = std::move(whole),
            .threads = machine.threads,
            .target = options.target,
            .tf32 = machine.gpu && machine.gpu->tf32,
            .cold_caches = options.cold_caches,
            .memory_limit = options.memory_limit,
            .work = static_cast<std::int64_t>(std::max(share, 0.5) * 1e6),
            .mma_sync_only = machine.gpu && !machine.gpu->warpgroups};
  add_examples(task, *(task.whole ? task.whole->problem : request.problem).program, options.inputs);
  return task;
}

}  // namespace kiln::tuner
