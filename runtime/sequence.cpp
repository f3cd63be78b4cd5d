#include "runtime/sequence.h"

#include <algorithm>

#include "runtime/arguments.h"
#include "runtime/freestanding/call_checks.h"
#include "runtime/registry.h"
#include "runtime/sizes.h"

namespace kiln::runtime {
namespace {

// Anything over the limit comes out as just over it.
std::size_t bytes_of(const ir::Program& program, int tensor, std::span<const std::int64_t> sizes) {
  auto bytes = static_cast<double>(size_of(program.tensors[tensor].type));
  for (const std::int64_t extent : shape_of(program, tensor, sizes))
    bytes *= static_cast<double>(extent);
  return static_cast<std::size_t>(std::min(bytes, KILN_MAX_WORKSPACE_BYTES + 1.0));
}

std::vector<std::size_t> slot_bytes(const parts::Partition& partition,
                                    std::span<const parts::Step* const> steps,
                                    std::span<const std::int64_t> sizes) {
  std::vector<std::size_t> most(std::ranges::max(partition.slots) + 1);
  for (const parts::Step* step : steps) {
    for (const ir::OutputInfo& output : step->program->outputs) {
      const int tensor = step->tensors[output.tensor];
      if (const int slot = partition.slots[tensor]; slot >= 0)
        most[slot] = std::max(most[slot], bytes_of(*partition.program, tensor, sizes));
    }
  }
  return most;
}

class Sequence final : public Launcher {
 public:
  Sequence(const Signature& whole, const parts::Partition& partition, const CallLayout& layout,
           std::vector<std::unique_ptr<Launcher>> launchers)
      : launchers_(std::move(launchers)) {
    std::vector<const parts::Step*> steps;
    std::vector<Launcher*> running;
    std::size_t scratch_bytes = 0;
    for (std::size_t n = 0; n < launchers_.size(); ++n) {
      if (!launchers_[n]) continue;
      steps.push_back(&partition.steps[n]);
      running.push_back(launchers_[n].get());
      scratch_bytes = std::max(scratch_bytes, launchers_[n]->workspace_bytes());
    }
    chain_ = runtime_of(whole.device()).chain(running);

    WorkspaceLayout workspace(whole.memory_alignment);
    std::vector<std::size_t> offsets;
    for (const std::size_t bytes : slot_bytes(partition, steps, layout.sizes))
      offsets.push_back(workspace.reserve(bytes));
    scratch_at_ = workspace.reserve(scratch_bytes);
    workspace_bytes_ = workspace.bytes();

    const std::vector<int> arguments = arguments_by_tensor(*partition.program);
    std::vector<std::size_t> starts;
    for (const parts::Step* step : steps) {
      starts.push_back(sources_.size());
      for (const int tensor : step->arguments()) {
        const int slot = partition.slots[tensor];
        sources_.push_back({arguments[tensor], slot < 0 ? 0 : offsets[slot]});
      }
    }
    pointers_.resize(sources_.size());
    for (const std::size_t start : starts) addresses_.push_back({&pointers_[start]});
  }

  std::size_t workspace_bytes() const override { return workspace_bytes_; }

  void check(const CallOptions& options) const override { chain_->check(options); }

  void run(const Addresses& whole, const CallOptions& options) override {
    for (std::size_t n = 0; const auto& [argument, offset] : sources_)
      pointers_[n++] = argument >= 0 ? whole.arguments[argument] : whole.workspace + offset;
    for (Addresses& addresses : addresses_) addresses.workspace = whole.workspace + scratch_at_;
    chain_->run(addresses_, options);
  }

 private:
  /// Where a step finds an argument: it is one of the whole's, or else lies in the workspace.
  struct Source {
    int argument = -1;
    std::size_t offset = 0;
  };

  std::vector<std::unique_ptr<Launcher>> launchers_;
  std::unique_ptr<Chain> chain_;
  /// These two hold the arguments of all the steps, one after another.
  std::vector<Source> sources_;
  std::vector<void*> pointers_;
  std::vector<Addresses> addresses_;
  std::size_t scratch_at_ = 0;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace

std::vector<int> arguments_by_tensor(const ir::Program& program) {
  std::vector<int> arguments(program.tensors.size(), -1);
  for (int argument = 0; argument < argument_count(program); ++argument)
    arguments[tensor_of(program, argument)] = argument;
  return arguments;
}

StepLayouts::StepLayouts(const parts::Partition& partition, const CallLayout& whole)
    : partition_(partition), whole_(whole), arguments_(arguments_by_tensor(*partition.program)) {
  const ir::Program& program = *partition.program;
  std::size_t first = 0;
  for (int argument = 0; argument < argument_count(program); ++argument) {
    first_strides_.push_back(first);
    first += program.tensors[tensor_of(program, argument)].shape.size();
  }
}

// Only the caller's arguments can be strided, so the code reads no other strides.
CallLayout StepLayouts::of(const parts::Step& step) const {
  CallLayout layout{
      .program = step.program,
      .sizes = step.own(whole_.sizes),
      // The whole's says nothing of constant inputs, which a constant step reads in place.
      .stride_divisor = step.is_constant ? 1 : whole_.stride_divisor,
      .threads = whole_.threads};
  for (int own = 0; const int tensor : step.arguments()) {
    const int argument = arguments_[tensor];
    for (std::size_t n = 0; n < partition_.program->tensors[tensor].shape.size(); ++n)
      layout.strides.push_back(argument < 0 ? 0 : whole_.strides[first_strides_[argument] + n]);
    if (std::ranges::count(whole_.by_value, argument) > 0) layout.by_value.push_back(own);
    ++own;
  }
  return layout;
}

std::size_t bound_workspace_bytes(const parts::Partition& partition,
                                  std::span<const std::int64_t> sizes, std::size_t scratch_bytes,
                                  std::size_t alignment) {
  std::vector<const parts::Step*> steps;
  for (const parts::Step& step : partition.steps) {
    if (!step.is_constant) steps.push_back(&step);
  }
  WorkspaceLayout workspace(alignment);
  for (const std::size_t bytes : slot_bytes(partition, steps, sizes)) workspace.reserve(bytes);
  workspace.reserve(scratch_bytes);
  return workspace.bytes();
}

std::unique_ptr<Launcher> sequence_of(const Signature& whole, const parts::Partition& partition,
                                      const CallLayout& layout,
                                      std::vector<std::unique_ptr<Launcher>> launchers) {
  return std::make_unique<Sequence>(whole, partition, layout, std::move(launchers));
}

}  // namespace kiln::runtime
