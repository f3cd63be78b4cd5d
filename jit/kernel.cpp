// The Kernel handle, and the memory that its calls reuse.
#include <kiln/kernel.h>

#include <optional>

#include "ir/held_values.h"
#include "jit/access.h"
#include "jit/compile.h"
#include "jit/held_inputs.h"
#include "jit/routine.h"
#include "runtime/binding.h"
#include "runtime/call.h"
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
  std::shared_ptr<const Routine> unbound;
  Provenance provenance;
  std::unique_ptr<runtime::WorkspacePool> workspaces;
  /// Null if the program holds no values.
  std::unique_ptr<const HeldInputs> held;
};

void require_streams(Device device) {
  if (runtime::runtime_of(device).traits.has_streams) return;
  fail(ErrorCode::argument, "the call has a stream, but the kernel runs on {}",
       runtime::in_a_sentence(device));
}

}  // namespace

class Runner {
 public:
  explicit Runner(std::shared_ptr<const SharedState> shared)
      : shared_(std::move(shared)), routine_(shared_->unbound) {}
  Runner(std::shared_ptr<const SharedState> shared, std::span<const Buffer> constants)
      : shared_(std::move(shared)),
        bound_sizes_(runtime::sizes_of_constants(signature(), constants)),
        routine_(shared_->unbound->bind(constants)) {}

  [[nodiscard]] const Provenance& provenance() const { return shared_->provenance; }
  [[nodiscard]] const runtime::Signature& signature() const {
    return shared_->unbound->signature();
  }
  [[nodiscard]] const runtime::SizeSolver* bound_sizes() const {
    return bound_sizes_ ? &*bound_sizes_ : nullptr;
  }

  [[nodiscard]] std::size_t workspace_bytes(const runtime::CallArguments& arguments,
                                            const CallOptions& options) const {
    const runtime::Pool<std::optional<runtime::Call>>::Lease last(calls_);
    return lay_out(*last, arguments, options).workspace_bytes();
  }

  [[nodiscard]] Kernel bind(std::span<const Buffer> constants) const {
    std::vector<DeviceArray> copies;
    std::vector<Buffer> all;
    if (shared_->held) constants = all = shared_->held->after_constants(constants, copies);
    return Access::kernel(std::make_shared<const Runner>(shared_, constants));
  }

  /// Whether there are constants to bind, and the caller has none of them to give.
  [[nodiscard]] bool binds_itself() const {
    return shared_->held && shared_->held->are_all_constants();
  }

  /// The inputs that the routine takes: the caller's, or else a list in `longer`.
  [[nodiscard]] std::span<const Buffer> all_inputs(std::span<const Buffer> given,
                                                   std::vector<Buffer>& longer) const {
    if (!shared_->held || bound_sizes_) return given;
    longer = shared_->held->after_inputs(given);
    return longer;
  }

  void run(const runtime::CallArguments& arguments, const CallOptions& options) const {
    if (options.stream != nullptr) require_streams(signature().device());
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
    return {signature(), bound_sizes(), arguments, options,
            [&](runtime::CallLayout layout) { return routine_->launcher(std::move(layout)); }};
  }

  /// Leaves the call in `last`, which is quick if the one before it was alike.
  runtime::Call& lay_out(std::optional<runtime::Call>& last,
                         const runtime::CallArguments& arguments,
                         const CallOptions& options) const {
    if (!last || !last->matches(arguments, options)) last = new_call(arguments, options);
    return *last;
  }

  std::shared_ptr<const SharedState> shared_;
  /// What the constant inputs say of the sizes, if the kernel is bound.
  std::optional<runtime::SizeSolver> bound_sizes_;
  std::shared_ptr<const Routine> routine_;
  mutable runtime::Pool<std::optional<runtime::Call>> calls_;
};

Kernel kernel_of(std::shared_ptr<const Routine> routine, Provenance provenance) {
  const runtime::Signature& signature = routine->signature();
  const Device device = signature.device();
  auto runner = std::make_shared<const Runner>(std::make_shared<const SharedState>(SharedState{
      std::move(routine), std::move(provenance), runtime::runtime_of(device).workspace_pool(device),
      holds_values(signature.program()) ? std::make_unique<HeldInputs>(signature) : nullptr}));
  return runner->binds_itself() ? runner->bind({}) : Access::kernel(std::move(runner));
}

Kernel kernel_of(Compiled compiled) {
  Provenance provenance = std::move(compiled.provenance);
  return kernel_of(routine_of(std::move(compiled)), std::move(provenance));
}

}  // namespace jit

void Kernel::operator()(Buffers inputs, Buffers outputs, const CallOptions& options) const {
  // Word by word: copying a span whole would read it back from the stack, and stall on that.
  const auto view = [](Buffers list) { return std::span(list.span().data(), list.span().size()); };
  std::vector<Buffer> longer;
  runner_->run({runner_->all_inputs(view(inputs), longer), view(outputs)}, options);
}

Kernel Kernel::bind(Buffers constants) const {
  if (constants.span().empty() && runner_->binds_itself()) return *this;
  return runner_->bind(constants.span());
}

std::vector<Dims> Kernel::output_shapes(Buffers inputs, const CallOptions& options) const {
  const ir::Program& program = runner_->signature().program();
  std::vector<Buffer> longer;
  const std::vector<std::int64_t> sizes =
      runtime::call_sizes(runner_->signature(), runner_->bound_sizes(),
                          runner_->all_inputs(inputs.span(), longer), std::nullopt, options.sizes);
  std::vector<Dims> shapes;
  shapes.reserve(program.outputs.size());
  for (const ir::OutputInfo& output : program.outputs) {
    shapes.push_back(runtime::shape_of(program, output.tensor, sizes));
  }
  return shapes;
}

std::size_t Kernel::workspace_bytes(Buffers inputs, Buffers outputs,
                                    const CallOptions& options) const {
  const ir::Program& program = runner_->signature().program();
  std::vector<Buffer> longer;
  const std::span<const Buffer> all_inputs = runner_->all_inputs(inputs.span(), longer);
  if (!outputs.span().empty())
    return runner_->workspace_bytes({all_inputs, outputs.span()}, options);
  // Laying out a call touches no argument, so outputs that do not exist yet need no memory.
  alignas(256) char nowhere = 0;
  std::vector<Buffer> views;
  for (const Dims& shape : output_shapes(inputs, options)) {
    const DType type = program.tensors[program.outputs[views.size()].tensor].type;
    views.emplace_back(static_cast<void*>(&nowhere), type, shape,
                       BufferOptions{.device = device()});
  }
  return runner_->workspace_bytes({all_inputs, views}, options);
}

Device Kernel::device() const { return runner_->signature().device(); }

Schedule Kernel::schedule() const { return runner_->provenance().schedule(); }

ScheduleOrigin Kernel::origin() const { return runner_->provenance().origin; }

bool Kernel::from_cache() const { return runner_->provenance().from_cache; }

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
