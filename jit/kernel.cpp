// The Kernel handle, and the memory that its calls reuse.
#include <kiln/kernel.h>

#include <optional>

#include "jit/access.h"
#include "jit/variants.h"
#include "runtime/call.h"
#include "runtime/cuda/workspaces.h"
#include "runtime/pool.h"
#include "runtime/sizes.h"
#include "support/fail.h"

namespace kiln {
namespace jit {
namespace {

/// Scratch memory that only grows.
class Workspace {
 public:
  std::byte* at_least(std::size_t bytes) {
    if (!memory_ || std::cmp_less(memory_->element_count(), bytes)) {
      // Sizes often creep up from call to call, as a sequence's length does. Spare pages that are
      // never touched cost nothing.
      const std::size_t spare = memory_ ? bytes / 4 : 0;
      memory_.reset();
      memory_.emplace(u8, Dims(bytes + spare));
    }
    return static_cast<std::byte*>(memory_->data());
  }

 private:
  std::optional<Array> memory_;
};

/// What a kernel shares with those bound from it. They are typically the layers of one model,
/// which run in turn, so one workspace serves them all and stays in the cache.
struct Family {
  explicit Family(runtime::Executable executable) : executable(std::move(executable)) {
    const Device device = this->executable.device();
    if (device != Device::cpu()) gpu_workspaces.emplace(device.ordinal());
  }

  /// Calls `use` with scratch memory on the executable's device.
  template <typename Use>
  void lend_workspace(std::size_t bytes, Stream stream, const Use& use) {
    if (gpu_workspaces) return gpu_workspaces->lend(bytes, stream, use);
    const runtime::Pool<Workspace>::Loan workspace(host_workspaces);
    use(workspace->at_least(bytes));
  }

  runtime::Executable executable;
  runtime::Pool<Workspace> host_workspaces;
  std::optional<cuda::Workspaces> gpu_workspaces;
};

}  // namespace

class Runner {
 public:
  explicit Runner(std::shared_ptr<Family> family)
      : family_(std::move(family)), variants_(executable()) {}
  Runner(std::shared_ptr<Family> family, std::span<const Buffer> constants)
      : family_(std::move(family)), variants_(executable(), constants) {}

  [[nodiscard]] const runtime::Executable& executable() const { return family_->executable; }
  [[nodiscard]] const runtime::Binding* binding() const { return variants_.first().binding.get(); }

  [[nodiscard]] std::size_t workspace_bytes(const runtime::CallArguments& arguments,
                                            const CallOptions& options) const {
    const runtime::Pool<std::optional<runtime::Call>>::Loan loan(calls_);
    return lay_out(*loan, arguments, options).workspace_bytes();
  }

  [[nodiscard]] Kernel bind(std::span<const Buffer> constants) const {
    return Access::kernel(std::make_shared<const Runner>(family_, constants));
  }

  void run(const runtime::CallArguments& arguments, const CallOptions& options) const {
    if (options.stream != nullptr && executable().device() == Device::cpu()) {
      fail(ErrorCode::argument, "the call has a stream, but the kernel runs on the cpu");
    }
    const runtime::Pool<std::optional<runtime::Call>>::Loan loan(calls_);
    runtime::Call& call = lay_out(*loan, arguments, options);

    const std::size_t bytes = call.workspace_bytes();
    if (options.workspace.data() == nullptr && bytes > 0) {
      family_->lend_workspace(bytes, options.stream,
                              [&](std::byte* memory) { call.run(arguments, options, memory); });
      return;
    }
    if (options.workspace.size() < bytes) {
      fail(ErrorCode::argument, "the workspace has {} bytes, but this call needs {}",
           options.workspace.size(), bytes);
    }
    call.run(arguments, options, options.workspace.data());
  }

 private:
  [[nodiscard]] runtime::Call new_call(const runtime::CallArguments& arguments,
                                       const CallOptions& options) const {
    const Variant& variant = variants_.pick(arguments.inputs, arguments.outputs, options.sizes);
    return {*variant.executable, variant.binding.get(), arguments, options};
  }

  /// Leaves the call in `last`, which is quick if the one before it was alike.
  runtime::Call& lay_out(std::optional<runtime::Call>& last,
                         const runtime::CallArguments& arguments,
                         const CallOptions& options) const {
    if (!last || !last->matches(arguments, options)) last = new_call(arguments, options);
    return *last;
  }

  std::shared_ptr<Family> family_;
  Variants variants_;
  mutable runtime::Pool<std::optional<runtime::Call>> calls_;
};

Kernel kernel_of(runtime::Executable executable) {
  return Access::kernel(
      std::make_shared<const Runner>(std::make_shared<Family>(std::move(executable))));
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

Schedule Kernel::schedule() const { return runner_->executable().provenance.schedule(); }

ScheduleOrigin Kernel::origin() const { return runner_->executable().provenance.origin; }

bool Kernel::from_cache() const { return runner_->executable().provenance.from_cache; }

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
