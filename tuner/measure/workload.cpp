#include "tuner/measure/workload.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "dsl/ir_of.h"
#include "runtime/arguments.h"
#include "runtime/registry.h"
#include "runtime/sizes.h"
#include "runtime/timing.h"
#include "support/element.h"
#include "support/fail.h"
#include "support/types.h"
#include "tuner/measure/cache_flusher.h"
#include "tuner/measure/whole.h"

namespace kiln::tuner {
namespace {

/// NaN in every float type.
constexpr std::byte kPoison{0xff};

/// NaNs would hide a wrong answer, and take paths that real data does not.
bool mostly_finite(const Array& array) {
  if (!is_float(array.type())) return true;
  const std::size_t width = size_of(array.type());
  const std::int64_t step = (array.element_count() / 1000) | 1;
  std::int64_t balance = 0;
  for (std::int64_t i = 0; i < array.element_count(); i += step) {
    balance += std::isfinite(load_float(&bytes_of(array)[i * width], array.type())) ? 1 : -9;
  }
  return balance >= 0;
}

std::vector<Buffer> select(const std::vector<Buffer>& inputs, const std::vector<int>& numbers) {
  std::vector<Buffer> selected;
  selected.reserve(numbers.size());
  for (const int number : numbers) selected.push_back(inputs[number]);
  return selected;
}

}  // namespace

std::span<std::byte> bytes_of(Array& array) {
  return {static_cast<std::byte*>(array.data()), bytes_of(std::as_const(array)).size()};
}

std::span<const std::byte> bytes_of(const Array& array) {
  return {static_cast<const std::byte*>(array.data()),
          array.element_count() * size_of(array.type())};
}

Workload::Workload(std::shared_ptr<const ir::Program> program, std::vector<std::int64_t> sizes,
                   std::vector<Array> inputs, Device device)
    : program_(std::move(program)),
      sizes_(std::move(sizes)),
      inputs_(std::move(inputs)),
      device_(device) {
  for (const ir::OutputInfo& output : program_->outputs) {
    outputs_.emplace_back(program_->tensors[output.tensor].type,
                          runtime::shape_of(*program_, output.tensor, sizes_));
  }
  if (on_host()) return;
  for (const Array& input : inputs_) device_inputs_.push_back(DeviceArray::copy_of(input, device));
  for (const Array& output : outputs_)
    device_outputs_.emplace_back(device, output.type(), output.shape());
}

Workload Workload::generate(const std::shared_ptr<const ir::Program>& program,
                            const std::vector<std::int64_t>& sizes, const Kernel& kernel,
                            const Examples& examples) {
  return generate(program, sizes, kernel.device(), examples,
                  [&](Workload& workload) { workload.run(workload.bind(kernel)); });
}

Workload Workload::generate(const std::shared_ptr<const ir::Program>& program,
                            const std::vector<std::int64_t>& sizes, Device device,
                            const Examples& examples, const std::function<void(Workload&)>& run) {
  const auto run_with = [&](Distribution distribution) {
    Workload workload(program, sizes, random_inputs(*program, sizes, distribution, examples),
                      device);
    run(workload);
    return workload;
  };
  const auto is_given = [&](int input) {
    return examples.contains(input) || program->tensors[input].values;
  };
  if (!examples.empty() && std::ranges::all_of(std::views::iota(0, program->input_count), is_given))
    return run_with(Distribution::natural);

  std::optional<Distribution> fallback;
  std::string fault;
  for (const Distribution distribution :
       {Distribution::natural, Distribution::positive, Distribution::zero}) {
    if (fallback && distribution == Distribution::zero) break;
    try {
      Workload workload = run_with(distribution);
      if (std::ranges::all_of(workload.outputs_, mostly_finite)) return workload;
      if (!fallback) fallback = distribution;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_bounds) throw;
      fault = error.what();
    }
  }
  if (fallback) return run_with(*fallback);
  fail(ErrorCode::out_of_bounds, "random data does not suit this program, so give it inputs: {}",
       fault);
}

Kernel Workload::bind(const Kernel& kernel) const {
  std::vector<int> constants = runtime::input_arguments(*program_, runtime::Inputs::constant);
  std::erase_if(constants, [&](int input) { return program_->tensors[input].values != nullptr; });
  return kernel.bind(select(resident_inputs(), constants));
}

Seconds Workload::run(const Kernel& bound, Storage storage) {
  for (std::size_t i = 0; i < device_outputs_.size(); ++i) copy(outputs_[i], device_outputs_[i]);
  const Arguments call = arguments(
      bound, inputs_in_place([&](const ir::TensorInfo&) { return storage == Storage::in_place; }));
  poison_workspace(call.options.workspace);
  const Seconds start = steady_now();
  bound(call.inputs, call.outputs, call.options);
  for (std::size_t i = 0; i < device_outputs_.size(); ++i) copy(device_outputs_[i], outputs_[i]);
  return on_host() ? steady_now() - start : Seconds();
}

Timing Workload::time(const Kernel& bound, Seconds duration) {
  const Arguments call = timed_arguments(bound);
  const auto once = [&] { bound(call.inputs, call.outputs, call.options); };
  return runtime::time_calls_on(device_, once, duration);
}

Timing Workload::time_in(const CacheState& state, CacheFlusher& flusher, const Kernel& bound,
                         Seconds duration) {
  if (state.evicted_bytes == 0) return time(bound, duration);
  const Arguments call = timed_arguments(bound);
  std::vector<Buffer> all = resident_inputs();
  all.insert(all.end(), call.outputs.begin(), call.outputs.end());
  const auto prepare = [&] {
    flusher.evict(state.evicted_bytes);
    if (!state.warm_arguments.empty()) flusher.warm(call.options.workspace);
    // Backwards, as the inputs are what the step before has only just written.
    for (const int argument : state.warm_arguments | std::views::reverse) {
      const Buffer& buffer = all[argument];
      flusher.warm({static_cast<const std::byte*>(buffer.data()),
                    buffer.element_count() * size_of(buffer.type())});
    }
  };
  const auto once = [&] { bound(call.inputs, call.outputs, call.options); };
  std::vector<double> samples;
  for (const Seconds end = steady_now() + duration; samples.empty() || steady_now() < end;)
    samples.push_back(runtime::time_one_call_on(device_, prepare, once).median_seconds);
  return {median(samples), std::ranges::min(samples), std::ssize(samples)};
}

Workload::Arguments Workload::timed_arguments(const Kernel& bound) {
  // An output in place is timed in place, where a scatter costs only what it writes. The exception
  // is integers that are recomputed: a counter would soon run past whatever it indexes.
  return arguments(bound, inputs_in_place([](const ir::TensorInfo& tensor) {
                     return is_float(tensor.type) || tensor.kind != ir::TensorKind::map;
                   }));
}

std::vector<Buffer> Workload::inputs_in_place(
    const std::function<bool(const ir::TensorInfo&)>& wanted) {
  std::vector<Buffer> all_inputs = resident_inputs();
  const std::vector<Buffer> outputs = resident_outputs();
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const ir::OutputInfo& output = program_->outputs[i];
    if (output.in_place < 0 || !wanted(program_->tensors[output.tensor])) continue;
    copy(all_inputs[output.in_place], outputs[i]);
    all_inputs[output.in_place] = outputs[i];
  }
  return all_inputs;
}

std::vector<Buffer> Workload::resident_inputs() const {
  if (on_host()) return inputs();
  return {device_inputs_.begin(), device_inputs_.end()};
}

std::vector<Buffer> Workload::resident_outputs() {
  if (on_host()) return {outputs_.begin(), outputs_.end()};
  return {device_outputs_.begin(), device_outputs_.end()};
}

void Workload::poison_workspace(std::span<std::byte> workspace) const {
  runtime::runtime_of(device_).fill(device_, workspace, kPoison);
}

Workload::Arguments Workload::arguments(const Kernel& bound,
                                        const std::vector<Buffer>& all_inputs) {
  Arguments call{select(all_inputs, runtime::input_arguments(*program_, runtime::Inputs::varying)),
                 resident_outputs(),
                 {}};
  // Shapes give most sizes, and each one in the options costs every call a comparison.
  runtime::SizeSolver solver(*program_);
  for (int input = 0; input < program_->input_count; ++input) {
    solver.observe(input, inputs_[input].shape());
  }
  const runtime::KnownSizes known = solver.known();
  for (std::size_t size = 0; size < sizes_.size(); ++size) {
    if (!known[size]) call.options.sizes.emplace_back(program_->sizes[size].name, sizes_[size]);
  }

  const std::size_t bytes = bound.workspace_bytes(call.inputs, call.outputs, call.options);
  if (bytes > workspace_limit_) {
    fail(ErrorCode::resource, "its workspace of {} MiB is beyond the tuner's memory limit",
         bytes >> 20);
  }
  const bool grows = !workspace_ || std::cmp_less(workspace_->element_count(), bytes);
  if (grows) workspace_.emplace(device_, u8, Dims(bytes));
  call.options.workspace = {static_cast<std::byte*>(workspace_->data()), bytes};
  if (grows) poison_workspace(call.options.workspace);
  return call;
}

}  // namespace kiln::tuner
