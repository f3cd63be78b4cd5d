#include "runtime/call.h"

#include <algorithm>
#include <cstring>

#include "codegen/llvm/abi.h"
#include "runtime/cpu/processors.h"
#include "runtime/registry.h"
#include "runtime/sizes.h"
#include "support/fail.h"

namespace kiln::runtime {
namespace {

std::vector<int> passed_inputs(const ir::Program& program, const Binding* binding) {
  return input_arguments(program, binding != nullptr ? Inputs::varying : Inputs::all);
}

inline bool same_layout(const Buffer& a, const Buffer& b) {
  if (a.rank() != b.rank() || a.dense() != b.dense()) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    const std::int64_t extent = a.shape()[axis];
    if (extent != b.shape()[axis]) return false;
    if (!a.dense() && extent > 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return true;
}

bool same_view(const Buffer& a, const Buffer& b) {
  return a.data() == b.data() && same_layout(a, b);
}

bool ranges_intersect(const void* a, ByteRange a_range, const void* b, ByteRange b_range) {
  const auto a_address = reinterpret_cast<std::uintptr_t>(a);
  const auto b_address = reinterpret_cast<std::uintptr_t>(b);
  return a_address + a_range.begin < b_address + b_range.end &&
         b_address + b_range.begin < a_address + a_range.end;
}

void* bits_of(const Buffer& scalar) {
  void* word = nullptr;
  std::memcpy(static_cast<void*>(&word), scalar.data(), size_of(scalar.type()));
  return word;
}

Buffer dense_like(const Buffer& buffer, std::byte* memory) {
  return {static_cast<void*>(memory), buffer.type(), buffer.shape(), {.device = buffer.device()}};
}

}  // namespace

std::vector<std::int64_t> call_sizes(const Executable& executable, const Binding* binding,
                                     std::span<const Buffer> inputs,
                                     std::optional<std::span<const Buffer>> outputs,
                                     const Sizes& given) {
  const ir::Program& program = executable.program();
  const Device device = executable.device();
  SizeSolver solver = binding != nullptr ? binding->sizes() : compiled_sizes(executable);
  observe(solver, program, passed_inputs(program, binding), inputs, "input", device);
  if (outputs) observe(solver, program, output_arguments(program), *outputs, "output", device);
  solver.give(given, "in the call's options");
  return solver.finish();
}

Call::Call(const Executable& executable, const Binding* binding, const CallArguments& arguments,
           const CallOptions& options)
    : executable_(&executable),
      given_sizes_(options.sizes),
      given_threads_(options.threads),
      argument_alignment_(executable.argument_alignment),
      memory_alignment_(executable.memory_alignment),
      input_count_(arguments.inputs.size()),
      pointers_(argument_count(executable.program())) {
  const ir::Program& program = executable.program();
  const int threads = thread_count(options.threads, executable.problem.machine.threads);
  std::vector<std::int64_t> sizes =
      call_sizes(executable, binding, arguments.inputs, arguments.outputs, options.sizes);
  add_slots(passed_inputs(program, binding), arguments.inputs);
  add_slots(output_arguments(program), arguments.outputs);

  reserve(executable.workspace_bytes(sizes, threads));
  std::shared_ptr<DeviceArray> bound;
  if (binding != nullptr) {
    bound = binding->packed(sizes);
    packed_ = static_cast<std::byte*>(bound->data());
  } else {
    const std::size_t bytes = executable.constant_bytes(sizes, threads);
    if (bytes > 0 || !input_arguments(program, Inputs::constant).empty()) {
      constants_at_ = reserve(bytes);
    }
  }
  StrideTable strides(program);
  std::vector<int> by_value;
  for (Slot& slot : slots_) {
    // The input of an output in place goes wherever that output does.
    if (slot.partner && slot.argument < program.input_count) continue;
    slot.by_value = slot.like.device() != executable.device();
    if (slot.by_value) {
      by_value.push_back(slot.argument);
    } else if (!is_usable(executable, slot.argument, slot.like)) {
      slot.copy_at = reserve(slot.like.element_count() * size_of(slot.like.type()));
    }
    may_copy_ = may_copy_ || slot.copy_at || slot.partner;
    strides.set(slot.argument, slot.like, slot.copy_at.has_value());
    if (slot.partner) {
      strides.set(slots_[*slot.partner].argument, slot.like, slot.copy_at.has_value());
    }
  }
  launcher_ = executable.launcher({.packs = constants_at_.has_value(),
                                   .computes = true,
                                   .sizes = std::move(sizes),
                                   .strides = strides.values(),
                                   .threads = threads,
                                   .by_value = std::move(by_value),
                                   .constants = std::move(bound)});
}

void Call::add_slots(std::span<const int> numbers, std::span<const Buffer> buffers) {
  const ir::Program& program = executable_->program();
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    Slot& slot = slots_.emplace_back(Slot{numbers[i], buffers[i], byte_range_of(buffers[i])});
    if (slot.argument < program.input_count) continue;
    if (overlaps_itself(slot.like)) {
      fail(ErrorCode::argument, "output {} overlaps itself: its shape is {} and its strides are {}",
           name_of(slot), to_string(slot.like.shape()), to_string(slot.like.strides()));
    }
    if (const int input = program.outputs[i].in_place; input >= 0) {
      const auto partner = std::ranges::find(slots_, input, &Slot::argument);
      slot.partner = partner - slots_.begin();
      partner->partner = slots_.size() - 1;
    }
  }
}

std::size_t Call::reserve(std::size_t bytes) {
  if (bytes > cpu::kMaxWorkspaceBytes || aligned_bytes_ + bytes > cpu::kMaxWorkspaceBytes) {
    fail(ErrorCode::resource, "the call needs more workspace than the limit of {} TiB",
         cpu::kMaxWorkspaceBytes >> 40);
  }
  const std::size_t start = aligned_bytes_;
  aligned_bytes_ += (bytes + memory_alignment_ - 1) & -memory_alignment_;
  return start;
}

bool Call::matches(const CallArguments& arguments, const CallOptions& options) const {
  if (arguments.inputs.size() != input_count_ || arguments.size() != slots_.size() ||
      options.threads != given_threads_ || options.sizes != given_sizes_) {
    return false;
  }
  for (std::size_t place = 0; place < slots_.size(); ++place) {
    const Buffer& buffer = arguments[place];
    const Buffer& like = slots_[place].like;
    if (buffer.type() != like.type() || buffer.device() != like.device() ||
        !same_layout(buffer, like) || (place >= input_count_ && !buffer.writable()) ||
        (is_aligned(buffer, argument_alignment_) != is_aligned(like, argument_alignment_) &&
         !slots_[place].by_value)) {
      return false;
    }
  }
  return true;
}

void Call::run(const CallArguments& arguments, const CallOptions& options, std::byte* workspace) {
  check_overlap(arguments, options);
  if (aligned_bytes_ > 0)
    workspace += -reinterpret_cast<std::uintptr_t>(workspace) & (memory_alignment_ - 1);
  for (std::size_t place = 0; const Slot& slot : slots_) {
    const Buffer& buffer = arguments[place++];
    pointers_[slot.argument] = slot.copy_at    ? workspace + *slot.copy_at
                               : slot.by_value ? bits_of(buffer)
                                               : buffer.data();
  }
  if (may_copy_) {
    launcher_->check(options);
    copy_in(arguments, workspace, options.stream);
  }
  launcher_->run(
      {pointers_.data(), workspace, constants_at_ ? workspace + *constants_at_ : packed_}, options);
  if (may_copy_) copy_out(arguments, workspace, options.stream);
}

void Call::check_overlap(const CallArguments& arguments, const CallOptions& options) const {
  for (std::size_t place = input_count_; place < slots_.size(); ++place) {
    const Slot& slot = slots_[place];
    const Buffer& output = arguments[place];
    for (std::size_t other = 0; other < place; ++other) {
      const Buffer& buffer = arguments[other];
      if (!ranges_intersect(output.data(), slot.range, buffer.data(), slots_[other].range))
        continue;
      const bool in_place = slot.partner == other;
      if ((in_place && same_view(output, buffer)) || !overlap(output, buffer)) continue;
      fail(ErrorCode::argument, "output {} overlaps {} {}{}", name_of(slot),
           other < input_count_ ? "input" : "output", name_of(slots_[other]),
           in_place ? " without being the same view of it" : "");
    }
  }
  if (options.workspace.empty() || aligned_bytes_ == 0) return;
  const Buffer scratch(static_cast<void*>(options.workspace.data()), u8, Dims(workspace_bytes()));
  for (std::size_t place = 0; place < slots_.size(); ++place) {
    if (overlap(scratch, arguments[place])) {
      fail(ErrorCode::argument, "the workspace overlaps {}", name_of(slots_[place]));
    }
  }
}

void Call::copy_in(const CallArguments& arguments, std::byte* workspace, Stream stream) {
  for (std::size_t place = 0; place < slots_.size(); ++place) {
    const Slot& slot = slots_[place];
    const Buffer& buffer = arguments[place];
    const Buffer* source = &buffer;
    if (place >= input_count_) {
      if (!slot.partner) continue;
      source = &arguments[*slot.partner];
      pointers_[slots_[*slot.partner].argument] = pointers_[slot.argument];
    }
    if (slot.copy_at) {
      runtime_of(executable_->device())
          .copy_within(*source, dense_like(buffer, workspace + *slot.copy_at), stream);
    } else if (source != &buffer && !same_view(*source, buffer)) {
      runtime_of(executable_->device()).copy_within(*source, buffer, stream);
    }
  }
}

void Call::copy_out(const CallArguments& arguments, std::byte* workspace, Stream stream) const {
  for (std::size_t place = input_count_; place < slots_.size(); ++place) {
    if (const auto at = slots_[place].copy_at) {
      runtime_of(executable_->device())
          .copy_within(dense_like(arguments[place], workspace + *at), arguments[place], stream);
    }
  }
}

const std::string& Call::name_of(const Slot& slot) const {
  const ir::Program& program = executable_->program();
  return program.tensors[tensor_of(program, slot.argument)].name;
}

}  // namespace kiln::runtime
