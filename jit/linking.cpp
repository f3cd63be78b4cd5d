// The routine of a large program: those of its parts, run in turn.
#include <kiln/device_array.h>

#include <algorithm>

#include "jit/parts.h"
#include "jit/routine.h"
#include "runtime/arguments.h"
#include "runtime/binding.h"
#include "runtime/cpu/processors.h"
#include "runtime/registry.h"
#include "runtime/sequence.h"
#include "support/in_parallel.h"
#include "support/stack.h"

namespace kiln::jit {
namespace {

using Routines = std::vector<std::shared_ptr<const Routine>>;

/// What a routine shares with those bound from it.
struct Linked {
  PartedRequest request;
  runtime::Signature signature;
};

// The values that are known when the constant inputs are bound. It frees each of its own arrays
// once the last step has read it.
class KnownTensors {
 public:
  KnownTensors(const parts::Partition& partition, std::span<const Buffer> constants)
      : buffers_(partition.slots.size()),
        arrays_(partition.slots.size()),
        unread_(partition.slots.size()) {
    const auto inputs = runtime::input_arguments(*partition.program, runtime::Inputs::constant);
    for (std::size_t n = 0; n < inputs.size(); ++n) buffers_[inputs[n]] = constants[n];
    for (const parts::Step& step : partition.steps) {
      for (const int input : step.inputs()) ++unread_[input];
    }
  }

  [[nodiscard]] std::vector<Buffer> among_inputs_of(const parts::Step& step) const {
    std::vector<Buffer> known;
    for (const int input : step.inputs()) {
      if (const std::optional<Buffer>& buffer = buffers_[input]) known.push_back(*buffer);
    }
    return known;
  }

  Buffer add(int tensor, DeviceArray array) {
    return buffers_[tensor].emplace(arrays_[tensor].emplace(std::move(array)));
  }

  void finish(const parts::Step& step) {
    for (const int input : step.inputs()) {
      if (--unread_[input] == 0) arrays_[input].reset();
    }
  }

 private:
  std::vector<std::optional<Buffer>> buffers_;
  std::vector<std::optional<DeviceArray>> arrays_;
  std::vector<int> unread_;
};

void run_constant_step(const parts::Step& step, const std::shared_ptr<const Routine>& routine,
                       const runtime::KnownSizes& known_sizes, KnownTensors& known) {
  const Device device = routine->signature().device();
  const ir::Program& program = *step.program;
  const std::vector<std::int64_t> sizes = runtime::values_or(step.own(known_sizes), 0);
  std::vector<Buffer> outputs;
  for (const ir::OutputInfo& output : program.outputs) {
    outputs.push_back(
        known.add(step.tensors[output.tensor], {device, program.tensors[output.tensor].type,
                                                runtime::shape_of(program, output.tensor, sizes)}));
  }
  // Nothing says on which stream the constants are being made.
  runtime::runtime_of(device).wait_until_idle(device);
  kernel_of(routine, {})(known.among_inputs_of(step), outputs,
                         {.sizes = runtime::named_sizes(routine->signature().program(), sizes)});
  synchronize(device);
}

class PartsRoutine final : public Routine {
 public:
  PartsRoutine(std::shared_ptr<const Linked> linked, Routines steps)
      : linked_(std::move(linked)), steps_(std::move(steps)) {}

  const runtime::Signature& signature() const override { return linked_->signature; }

  std::shared_ptr<const Routine> bind(std::span<const Buffer> constants) const override {
    const runtime::KnownSizes sizes = runtime::sizes_of_constants(signature(), constants).known();
    if (runtime::all_known(sizes)) signature().preconditions.check(runtime::values_or(sizes, 0));
    KnownTensors known(partition(), constants);
    Routines bound;
    for (const parts::Step& step : partition().steps) {
      const std::shared_ptr<const Routine>& routine = steps_[bound.size()];
      if (step.is_constant) run_constant_step(step, routine, sizes, known);
      bound.push_back(step.is_constant ? nullptr : routine->bind(known.among_inputs_of(step)));
      known.finish(step);
    }
    return std::make_shared<const PartsRoutine>(linked_, std::move(bound));
  }

  bool lacks_code(const runtime::CallLayout& layout) const override {
    return !steps_that_lack_code(runtime::StepLayouts(partition(), layout)).empty();
  }

  std::unique_ptr<runtime::Launcher> launcher(runtime::CallLayout layout) const override {
    const runtime::StepLayouts layouts(partition(), layout);
    std::vector<std::unique_ptr<runtime::Launcher>> launchers(steps_.size());
    const auto make = [&](std::size_t step) {
      if (steps_[step] && layouts.runs(step) && !launchers[step])
        launchers[step] = steps_[step]->launcher(layouts.of(partition().steps[step]));
    };
    if (const std::vector<int> slow = steps_that_lack_code(layouts); slow.size() > 1)
      in_parallel(slow.size(), runtime::available_threads(), [&](std::size_t n) { make(slow[n]); });
    for (std::size_t step = 0; step < steps_.size(); ++step) make(step);
    return runtime::sequence_of(signature(), partition(), layout, std::move(launchers));
  }

 private:
  [[nodiscard]] const parts::Partition& partition() const { return linked_->request.partition; }

  // The first of each part.
  [[nodiscard]] std::vector<int> steps_that_lack_code(const runtime::StepLayouts& layouts) const {
    std::vector<int> steps;
    for (const Part& part : linked_->request.parts) {
      const int step = part.steps.front();
      if (steps_[step] && layouts.runs(step) &&
          steps_[step]->lacks_code(layouts.of(partition().steps[step])))
        steps.push_back(step);
    }
    return steps;
  }

  std::shared_ptr<const Linked> linked_;
  /// Null for a constant step that has run.
  Routines steps_;
};

Provenance provenance_of(const std::shared_ptr<const Linked>& linked,
                         const std::vector<Provenance>& parts) {
  const auto schedule = [linked, parts] {
    std::vector<schedules::Directives> complete;
    complete.reserve(parts.size());
    for (const Provenance& part : parts)
      complete.push_back(schedules::directives_of(part.schedule()));
    return schedule_of_parts(linked->request, complete);
  };
  std::vector<ScheduleOrigin> origins;
  origins.reserve(parts.size());
  for (const Provenance& part : parts) origins.push_back(part.origin);
  return {schedule, origin_of_parts(origins), std::ranges::all_of(parts, &Provenance::from_cache)};
}

}  // namespace

std::vector<Compiled> compile_parts(const PartedRequest& request) {
  // The largest go first, so that the threads finish together.
  std::vector<std::size_t> order;
  while (order.size() < request.parts.size()) order.push_back(order.size());
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t part) {
    return request.parts[part].request.problem.program->tensors.size();
  });
  std::vector<Compiled> code(order.size());
  in_parallel(order.size(), runtime::available_threads(), [&](std::size_t n) {
    code[order[n]] =
        with_large_stack([&] { return compile_whole(request.parts[order[n]].request); });
  });
  return code;
}

Kernel link(const PartedRequest& request, std::vector<Compiled> code) {
  const runtime::Executable& first = *code.front().executable;
  const auto linked = std::make_shared<const Linked>(
      request, runtime::Signature(first.device(), request.problem(), first.argument_alignment,
                                  first.memory_alignment));
  Routines steps(request.partition.steps.size());
  std::vector<Provenance> provenances;
  for (std::size_t part = 0; part < code.size(); ++part) {
    provenances.push_back(code[part].provenance);
    const std::shared_ptr<const Routine> routine = routine_of(std::move(code[part]));
    for (const int step : request.parts[part].steps) steps[step] = routine;
  }
  return kernel_of(std::make_shared<const PartsRoutine>(linked, std::move(steps)),
                   provenance_of(linked, provenances));
}

}  // namespace kiln::jit
