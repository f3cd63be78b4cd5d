#include "tuner/measure/steps.h"

#include <algorithm>
#include <map>

#include "runtime/sizes.h"

namespace kiln::tuner {
namespace {

class StepRunner {
 public:
  StepRunner(const Whole& whole, std::span<const Kernel> kernels, Workload& workload)
      : whole_(whole),
        program_(*whole.partition.program),
        kernels_(kernels),
        workload_(workload),
        inputs_(workload.resident_inputs()),
        sizes_(whole.partition.with_counters(workload.sizes())),
        part_inputs_(kernels.size()),
        last_uses_(program_.tensors.size()) {
    const auto steps = static_cast<int>(whole.partition.steps.size());
    for (int step = 0; step < steps; ++step) {
      for (const int tensor : whole.partition.steps[step].arguments()) last_uses_[tensor] = step;
    }
    ir::for_each_repeat(whole.partition.repeats, [&](const ir::Repeat& repeat) {
      for (const ir::Repeat::Carried& carried : repeat.carried)
        last_uses_[carried.initial] = last_uses_[carried.next] = steps;
    });
  }

  std::vector<std::vector<Array>> run() && {
    run(0, static_cast<int>(whole_.partition.steps.size()), whole_.partition.repeats);
    return std::move(part_inputs_);
  }

 private:
  /// One step of each loop shows its parts their data.
  void run(int first, int end, std::span<const ir::Repeat> repeats) {
    const auto run_steps = [&](int from, int to) {
      for (int place = from; place < to; ++place) run_step(place);
    };
    ir::for_each_run(first, end, repeats, run_steps, [&](const ir::Repeat& repeat) {
      for (const ir::Repeat::Carried& carried : repeat.carried)
        aliases_.insert_or_assign(carried.current, value_of(carried.initial));
      const bool has_steps = ir::evaluate_size(repeat.count, sizes_) > 0;
      if (has_steps) run(repeat.first, repeat.end, repeat.inner);
      for (const ir::Repeat::Carried& carried : repeat.carried) {
        aliases_.insert_or_assign(carried.last,
                                  value_of(has_steps ? carried.next : carried.initial));
        keep_if_output(carried.last);
      }
    });
  }

  void run_step(int place) {
    const parts::Step& step = whole_.partition.steps[place];
    const int part = whole_.part_of_step[place];
    const std::vector<Buffer> inputs = call(step, kernels_[part]);
    if (part_inputs_[part].empty()) {
      for (const Buffer& input : inputs)
        copy(input, part_inputs_[part].emplace_back(input.type(), input.shape()));
    }
    for (const ir::OutputInfo& output : step.program->outputs)
      keep_if_output(step.tensors[output.tensor]);
    synchronize(kernels_[part].device());
    std::erase_if(computed_, [&](const auto& entry) { return last_uses_[entry.first] <= place; });
  }

  void keep_if_output(int tensor) {
    for (std::size_t output = 0; output < program_.outputs.size(); ++output) {
      if (program_.outputs[output].tensor == tensor)
        copy(value_of(tensor), workload_.outputs()[output]);
    }
  }

  Buffer value_of(int tensor) {
    if (tensor < program_.input_count) return inputs_[tensor];
    const auto alias = aliases_.find(tensor);
    return alias != aliases_.end() ? alias->second : Buffer(computed_.at(tensor));
  }

  /// Returns all of its inputs, which it leaves as they were.
  std::vector<Buffer> call(const parts::Step& step, const Kernel& kernel) {
    const ir::Program& own = *step.program;
    std::vector<Buffer> inputs;
    for (const int tensor : step.inputs()) inputs.push_back(value_of(tensor));
    const std::vector<std::int64_t> sizes = step.own(sizes_);
    std::vector<Buffer> outputs;
    for (const ir::OutputInfo& output : own.outputs) {
      DeviceArray array(kernel.device(), own.tensors[output.tensor].type,
                        runtime::shape_of(own, output.tensor, sizes));
      outputs.push_back(
          computed_.insert_or_assign(step.tensors[output.tensor], std::move(array)).first->second);
    }
    // The kernel has the names of the first step of its part.
    kernel(inputs, outputs, {.sizes = runtime::named_sizes(first_like(step), sizes)});
    return inputs;
  }

  [[nodiscard]] const ir::Program& first_like(const parts::Step& step) const {
    const std::vector<int>& parts = whole_.part_of_step;
    const auto first = std::ranges::find(parts, parts[&step - whole_.partition.steps.data()]);
    return *whole_.partition.steps[first - parts.begin()].program;
  }

  const Whole& whole_;
  const ir::Program& program_;
  std::span<const Kernel> kernels_;
  Workload& workload_;
  std::vector<Buffer> inputs_;
  std::vector<std::int64_t> sizes_;
  std::vector<std::vector<Array>> part_inputs_;
  /// These three are by the whole's tensors. The last has those that loops carry.
  std::vector<int> last_uses_;
  std::map<int, DeviceArray> computed_;
  std::map<int, Buffer> aliases_;
};

}  // namespace

PartedData run_by_steps(const Whole& whole, std::span<const Kernel> kernels,
                        const Examples& examples) {
  std::vector<std::vector<Array>> part_inputs;
  Workload workload = Workload::generate(
      whole.problem.program, whole.problem.typical, kernels.front().device(), examples,
      [&](Workload& tried) { part_inputs = StepRunner(whole, kernels, tried).run(); });
  return {std::move(workload), std::move(part_inputs)};
}

}  // namespace kiln::tuner
