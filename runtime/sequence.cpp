#include "runtime/sequence.h"

#include <algorithm>
#include <utility>

#include "runtime/arguments.h"
#include "runtime/freestanding/call_checks.h"
#include "runtime/registry.h"
#include "runtime/repetition.h"
#include "runtime/sizes.h"
#include "support/fail.h"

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
  const auto include = [&](int tensor) {
    if (const int slot = tensor < 0 ? -1 : partition.slots[tensor]; slot >= 0)
      most[slot] = std::max(most[slot], bytes_of(*partition.program, tensor, sizes));
  };
  for (const parts::Step* step : steps) {
    for (const ir::OutputInfo& output : step->program->outputs)
      include(step->tensors[output.tensor]);
  }
  ir::for_each_repeat(partition.repeats, [&](const ir::Repeat& repeat) {
    for (const ir::Repeat::Carried& carried : repeat.carried) {
      include(carried.last);
      include(carried.spare);
    }
  });
  return most;
}

// A launcher, with where its arguments and its workspace lie.
struct Item {
  Launcher* launcher;
  const parts::Step* step;
  std::size_t workspace_at;
};

// Launchers that follow each other with no loop between them.
class Run {
 public:
  Run(const parts::Partition& partition, std::span<const Item> items, Device device) {
    std::vector<Launcher*> launchers;
    std::vector<std::size_t> starts;
    for (const auto& [launcher, step, workspace_at] : items) {
      launchers.push_back(launcher);
      starts.push_back(owners_.size());
      for (const int tensor : step->arguments()) owners_.push_back(partition.owners[tensor]);
      workspaces_at_.push_back(workspace_at);
    }
    pointers_.resize(owners_.size());
    for (const std::size_t start : starts) addresses_.push_back({&pointers_[start]});
    if (!items.empty()) chain_ = runtime_of(device).chain(launchers);
  }

  void run(std::span<void* const> owners, std::byte* workspace, const CallOptions& options) {
    if (!chain_) return;
    for (std::size_t n = 0; n < owners_.size(); ++n) pointers_[n] = owners[owners_[n]];
    for (std::size_t n = 0; n < addresses_.size(); ++n)
      addresses_[n].workspace = workspace + workspaces_at_[n];
    chain_->run(addresses_, options);
  }

 private:
  std::unique_ptr<Chain> chain_;
  /// These two hold the arguments of all its launchers, one after another.
  std::vector<int> owners_;
  std::vector<void*> pointers_;
  std::vector<std::size_t> workspaces_at_;
  std::vector<Addresses> addresses_;
};

// A run, and then each loop with the run that follows it.
struct Block {
  std::vector<Run> runs;
  std::vector<Repetition> loops;
  std::vector<Block> bodies;
};

class Sequence final : public Launcher {
 public:
  Sequence(const Signature& whole, const parts::Partition& partition, const CallLayout& layout,
           std::vector<std::unique_ptr<Launcher>> launchers)
      : device_(whole.device()),
        launchers_(std::move(launchers)),
        packers_(launchers_.size()),
        owners_(partition.owners.size()) {
    for (const ir::Repeat& repeat : partition.repeats) {
      for (int step = repeat.first; step < repeat.end; ++step) take_packing_out_of(step);
    }
    ir::for_each_repeat(partition.repeats,
                        [&](const ir::Repeat& repeat) { waits_ |= repeat.until >= 0; });
    lay_out(partition, layout.sizes, whole.memory_alignment);
    block_ = block_of(partition, layout.sizes, 0, static_cast<int>(launchers_.size()),
                      partition.repeats);

    std::vector<Launcher*> all;
    for (const auto* list : {&packers_, &launchers_}) {
      for (const std::unique_ptr<Launcher>& launcher : *list) {
        if (launcher) all.push_back(launcher.get());
      }
    }
    if (!all.empty()) all_ = runtime_of(device_).chain(all);
  }

  std::size_t workspace_bytes() const override { return workspace_bytes_; }

  void check(const CallOptions& options) const override {
    if (waits_ && runtime_of(device_).is_capturing(device_, options.stream)) {
      fail(ErrorCode::argument,
           "a kernel whose loop has an `until` cannot be captured in a graph, since it waits for "
           "each step");
    }
    if (all_) all_->check(options);
  }

  void run(const Addresses& whole, const CallOptions& options) override {
    for (const auto& [owner, argument, offset] : sources_)
      owners_[owner] = argument >= 0 ? whole.arguments[argument] : whole.workspace + offset;
    const Context context{*this, whole.workspace, options};
    if (block_.loops.empty()) return context.run(block_);
    check(options);
    try {
      context.run(block_);
    } catch (...) {
      drain(options.stream);
      throw;
    }
  }

 private:
  /// Where an owner lies that no loop moves: it is one of the whole's arguments, or in the
  /// workspace.
  struct Source {
    int owner = 0;
    int argument = -1;
    std::size_t offset = 0;
  };

  struct Context {
    Sequence& sequence;
    std::byte* workspace;
    const CallOptions& options;

    void run(Block& block) const {
      block.runs.front().run(sequence.owners_, workspace, options);
      for (std::size_t n = 0; n < block.loops.size(); ++n) {
        block.loops[n].run(sequence.owners_, options.stream,
                           [this, &body = block.bodies[n]] { run(body); });
        block.runs[n + 1].run(sequence.owners_, workspace, options);
      }
    }
  };

  void take_packing_out_of(int step) {
    Halves halves = launchers_[step] ? launchers_[step]->split() : Halves();
    if (!halves.pack) return;
    packers_[step] = std::move(halves.pack);
    launchers_[step] = std::move(halves.compute);
  }

  void lay_out(const parts::Partition& partition, std::span<const std::int64_t> sizes,
               std::size_t alignment) {
    std::vector<const parts::Step*> steps;
    std::size_t scratch_bytes = 0;
    for (std::size_t n = 0; n < launchers_.size(); ++n) {
      if (launchers_[n]) steps.push_back(&partition.steps[n]);
      if (launchers_[n] && !packers_[n])
        scratch_bytes = std::max(scratch_bytes, launchers_[n]->workspace_bytes());
    }
    WorkspaceLayout workspace(alignment);
    std::vector<std::size_t> offsets;
    for (const std::size_t bytes : slot_bytes(partition, steps, sizes))
      offsets.push_back(workspace.reserve(bytes));
    const std::size_t scratch_at = workspace.reserve(scratch_bytes);
    for (const std::unique_ptr<Launcher>& packer : packers_)
      workspaces_at_.push_back(packer ? workspace.reserve(packer->workspace_bytes()) : scratch_at);
    workspace_bytes_ = workspace.bytes();

    const std::vector<int> arguments = arguments_by_tensor(*partition.program);
    for (int tensor = 0; tensor < std::ssize(arguments); ++tensor) {
      const int slot = partition.slots[tensor];
      if (partition.owners[tensor] == tensor && (slot >= 0 || arguments[tensor] >= 0))
        sources_.push_back({tensor, arguments[tensor], slot < 0 ? 0 : offsets[slot]});
    }
  }

  // What a loop's steps pack, they pack just before the outermost loop.
  Block block_of(const parts::Partition& partition, std::span<const std::int64_t> sizes, int first,
                 int end, std::span<const ir::Repeat> repeats) const {
    Block block;
    std::vector<Item> items;
    const auto add = [&](const std::vector<std::unique_ptr<Launcher>>& launchers, int from,
                         int to) {
      for (int n = from; n < to; ++n) {
        if (launchers[n])
          items.push_back({launchers[n].get(), &partition.steps[n], workspaces_at_[n]});
      }
    };
    ir::for_each_run(
        first, end, repeats, [&](int from, int to) { add(launchers_, from, to); },
        [&](const ir::Repeat& repeat) {
          if (repeats.data() == partition.repeats.data()) add(packers_, repeat.first, repeat.end);
          block.runs.emplace_back(partition, std::exchange(items, {}), device_);
          block.loops.emplace_back(partition, repeat, sizes, device_, launchers_);
          block.bodies.push_back(
              block_of(partition, sizes, repeat.first, repeat.end, repeat.inner));
        });
    block.runs.emplace_back(partition, items, device_);
    return block;
  }

  // A call that ends early leaves nothing queued, and no more faults to be reported.
  void drain(Stream stream) const {
    const DeviceRuntime& runtime = runtime_of(device_);
    try {
      if (!runtime.is_capturing(device_, stream)) runtime.synchronize(device_, stream);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_bounds) throw;
    }
  }

  Device device_;
  /// These three have an entry for each step.
  std::vector<std::unique_ptr<Launcher>> launchers_;
  std::vector<std::unique_ptr<Launcher>> packers_;
  std::vector<std::size_t> workspaces_at_;
  Block block_;
  /// All the launchers, to be checked together.
  std::unique_ptr<Chain> all_;
  bool waits_ = false;
  std::vector<Source> sources_;
  std::vector<void*> owners_;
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
    : partition_(partition),
      whole_(whole),
      sizes_(partition.with_counters(whole.sizes)),
      repetitions_(partition.repetitions(whole.sizes)),
      arguments_(arguments_by_tensor(*partition.program)) {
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
      .sizes = step.own(sizes_),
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
