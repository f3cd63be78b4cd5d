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
        last_uses_(program_.tensors.size()) {
    for (std::size_t step = 0; step < whole.partition.steps.size(); ++step) {
      for (const int tensor : whole.partition.steps[step].arguments()) last_uses_[tensor] = step;
    }
  }

  std::vector<std::vector<Array>> run() && {
    std::vector<std::vector<Array>> part_inputs(kernels_.size());
    for (std::size_t place = 0; place < whole_.partition.steps.size(); ++place) {
      const int part = whole_.part_of_step[place];
      const std::vector<Buffer> inputs = run_step(whole_.partition.steps[place], kernels_[part]);
      if (part_inputs[part].empty()) {
        for (const Buffer& input : inputs)
          copy(input, part_inputs[part].emplace_back(input.type(), input.shape()));
      }
      for (std::size_t output = 0; output < program_.outputs.size(); ++output) {
        const auto found = computed_.find(program_.outputs[output].tensor);
        if (found != computed_.end()) copy(found->second, workload_.outputs()[output]);
      }
      synchronize(kernels_[part].device());
      std::erase_if(computed_, [&](const auto& entry) { return last_uses_[entry.first] <= place; });
    }
    return part_inputs;
  }

 private:
  /// Returns all of its inputs, which it leaves as they were.
  std::vector<Buffer> run_step(const parts::Step& step, const Kernel& kernel) {
    const ir::Program& own = *step.program;
    std::vector<Buffer> inputs;
    for (int input = 0; input < own.input_count; ++input) {
      const int tensor = step.tensors[input];
      inputs.push_back(tensor < program_.input_count ? inputs_[tensor] : computed_.at(tensor));
    }
    const std::vector<std::int64_t> sizes = step.own(workload_.sizes());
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
  /// By the whole's tensors.
  std::vector<std::size_t> last_uses_;
  std::map<int, DeviceArray> computed_;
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
