// The Kernel handle, and the memory that its calls reuse.
#include <kiln/kernel.h>

#include <algorithm>
#include <optional>

#include "jit/access.h"
#include "jit/compile.h"
#include "jit/distance.h"
#include "jit/variants.h"
#include "runtime/call.h"
#include "runtime/cpu/processors.h"
#include "runtime/device_names.h"
#include "runtime/pool.h"
#include "runtime/registry.h"
#include "runtime/sizes.h"
#include "support/fail.h"

namespace kiln {
namespace jit {
namespace {

/// What a kernel shares with those bound from it. They are typically the layers of one model,
/// which run in turn, so one workspace serves them all and stays in the cache.
struct SharedState {
  explicit SharedState(Compiled compiled) : compiled(std::move(compiled)) {
    const Device device = this->compiled.executable->device();
    workspaces = runtime::runtime_of(device).workspace_pool(device);
  }

  Compiled compiled;
  std::unique_ptr<runtime::WorkspacePool> workspaces;
};

/// Constant inputs, and the code that has packed them.
struct Bound {
  const runtime::Executable* packer = nullptr;
  /// Those of the packer, or null.
  const Variants* variants = nullptr;
  std::unique_ptr<const runtime::Binding> binding;
};

// Each tuned schedule packs the constants in its own way, so there may be several.
std::vector<Bound> bind_all(const Compiled& compiled, std::span<const Buffer> constants) {
  std::vector<Bound> bound;
  const auto add = [&](const runtime::Executable& packer, const Variants* variants) {
    bound.push_back({&packer, variants, std::make_unique<runtime::Binding>(packer, constants)});
  };
  if (!compiled.variants) {
    add(*compiled.executable, nullptr);
    return bound;
  }
  const runtime::KnownSizes known =
      runtime::sizes_of_constants(*compiled.executable, constants).known();
  for (const Variants* packer : compiled.variants->for_constants(known))
    add(packer->base(), packer);
  return bound;
}

void require_streams(Device device) {
  if (runtime::runtime_of(device).traits.has_streams) return;
  fail(ErrorCode::argument, "the call has a stream, but the kernel runs on {}",
       runtime::in_a_sentence(device));
}

}  // namespace

class Runner {
 public:
  explicit Runner(std::shared_ptr<SharedState> shared) : shared_(std::move(shared)) {}
  Runner(std::shared_ptr<SharedState> shared, std::span<const Buffer> constants)
      : shared_(std::move(shared)), bound_(bind_all(compiled(), constants)) {}

  [[nodiscard]] const Compiled& compiled() const { return shared_->compiled; }
  [[nodiscard]] const runtime::Executable& executable() const { return *compiled().executable; }
  [[nodiscard]] const runtime::Binding* binding() const {
    return bound_.empty() ? nullptr : bound_.front().binding.get();
  }

  [[nodiscard]] std::size_t workspace_bytes(const runtime::CallArguments& arguments,
                                            const CallOptions& options) const {
    const runtime::Pool<std::optional<runtime::Call>>::Lease last(calls_);
    return lay_out(*last, arguments, options).workspace_bytes();
  }

  [[nodiscard]] Kernel bind(std::span<const Buffer> constants) const {
    return Access::kernel(std::make_shared<const Runner>(shared_, constants));
  }

  void run(const runtime::CallArguments& arguments, const CallOptions& options) const {
    if (options.stream != nullptr) require_streams(executable().device());
    const runtime::Pool<std::optional<runtime::Call>>::Lease last(calls_);
    runtime::Call& call = lay_out(*last, arguments, options);

    if (options.workspace.data() == nullptr && call.workspace_bytes() > 0) {
      shared_->workspaces->run(call, arguments, options);
    } else {
      call.run(arguments, options, options.workspace.data());
    }
  }

 private:
  [[nodiscard]] runtime::Call new_call(const runtime::CallArguments& arguments,
                                       const CallOptions& options) const {
    if (!compiled().variants) return {executable(), binding(), arguments, options};
    // A call with several faults is refused for the same one, and before it compiles anything.
    runtime::thread_count(options.threads, 1);
    const std::vector<std::int64_t> sizes = runtime::call_sizes(
        executable(), binding(), arguments.inputs, arguments.outputs, options.sizes);
    const std::int64_t strides = runtime::stride_divisor(executable(), binding(), arguments);
    if (bound_.empty())
      return {compiled().variants->for_call(sizes, strides, false), nullptr, arguments, options,
              &executable()};
    const runtime::KnownSizes known(sizes.begin(), sizes.end());
    const Bound& nearest = *std::ranges::min_element(bound_, {}, [&](const Bound& bound) {
      return distance(known, bound.packer->problem.typical);
    });
    return {nearest.variants->for_call(sizes, strides, true), nearest.binding.get(), arguments,
            options, &executable()};
  }

  /// Leaves the call in `last`, which is quick if the one before it was alike.
  runtime::Call& lay_out(std::optional<runtime::Call>& last,
                         const runtime::CallArguments& arguments,
                         const CallOptions& options) const {
    if (!last || !last->matches(arguments, options)) last = new_call(arguments, options);
    return *last;
  }

  std::shared_ptr<SharedState> shared_;
  /// Empty if the kernel is not bound.
  std::vector<Bound> bound_;
  mutable runtime::Pool<std::optional<runtime::Call>> calls_;
};

Kernel kernel_of(Compiled compiled) {
  return Access::kernel(
      std::make_shared<const Runner>(std::make_shared<SharedState>(std::move(compiled))));
}

}  // namespace jit

void Kernel::operator()(Buffers inputs, Buffers outputs, const CallOptions& options) const {
  // Word by word: copying a span whole would read it back from the stack, and stall on that.
  const auto view = [](Buffers list) { return std::span(list.span().data(), list.span().size()); };
  runner_->run({view(inputs), view(outputs)}, options);
}

Kernel Kernel::bind(Buffers constants) const { return runner_->bind(constants.span()); }

std::vector<Dims> Kernel::output_shapes(Buffers inputs, const CallOptions& options) const {
  const ir::Program& program = runner_->executable().program();
  const std::vector<std::int64_t> sizes = runtime::call_sizes(
      runner_->executable(), runner_->binding(), inputs.span(), std::nullopt, options.sizes);
  std::vector<Dims> shapes;
  shapes.reserve(program.outputs.size());
  for (const ir::OutputInfo& output : program.outputs) {
    shapes.push_back(runtime::shape_of(program, output.tensor, sizes));
  }
  return shapes;
}

std::size_t Kernel::workspace_bytes(Buffers inputs, Buffers outputs,
                                    const CallOptions& options) const {
  const ir::Program& program = runner_->executable().program();
  if (!outputs.span().empty())
    return runner_->workspace_bytes({inputs.span(), outputs.span()}, options);
  // Laying out a call touches no argument, so outputs that do not exist yet need no memory.
  alignas(256) char nowhere = 0;
  std::vector<Buffer> views;
  for (const Dims& shape : output_shapes(inputs, options)) {
    const DType type = program.tensors[program.outputs[views.size()].tensor].type;
    views.emplace_back(static_cast<void*>(&nowhere), type, shape,
                       BufferOptions{.device = device()});
  }
  return runner_->workspace_bytes({inputs.span(), views}, options);
}

Device Kernel::device() const { return runner_->executable().device(); }

Schedule Kernel::schedule() const { return runner_->compiled().provenance.schedule(); }

ScheduleOrigin Kernel::origin() const { return runner_->compiled().provenance.origin; }

bool Kernel::from_cache() const { return runner_->compiled().provenance.from_cache; }

std::string_view to_string(ScheduleOrigin origin) {
  switch (origin) {
    case ScheduleOrigin::automatic: return "default";
    case ScheduleOrigin::tuned: return "tuned";
    case ScheduleOrigin::nearest: return "nearest";
    case ScheduleOrigin::given: return "given";
  }
  fail(ErrorCode::argument, "{} is not a ScheduleOrigin", static_cast<int>(origin));
}

}  // namespace kiln
