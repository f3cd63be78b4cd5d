#include "jit/call.h"

#include <algorithm>
#include <exception>

#include "jit/processors.h"
#include "jit/sizes.h"
#include "jit/thread_pool.h"
#include "support/copy.h"
#include "support/fail.h"

namespace kiln::jit {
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

bool ranges_meet(const void* a, Reach a_reach, const void* b, Reach b_reach) {
  const auto a_address = reinterpret_cast<std::uintptr_t>(a);
  const auto b_address = reinterpret_cast<std::uintptr_t>(b);
  return a_address + a_reach.begin < b_address + b_reach.end &&
         b_address + b_reach.begin < a_address + a_reach.end;
}

Buffer dense_like(const Buffer& buffer, std::byte* memory) {
  return {static_cast<void*>(memory), buffer.type(), buffer.shape()};
}

}  // namespace

std::vector<std::int64_t> call_sizes(const Executable& executable, const Binding* binding,
                                     std::span<const Buffer> inputs,
                                     std::optional<std::span<const Buffer>> outputs,
                                     const Sizes& given) {
  const ir::Program& program = executable.program();
  SizeSolver solver = binding != nullptr ? binding->sizes() : compiled_sizes(executable);
  observe(solver, program, passed_inputs(program, binding), inputs, "input");
  if (outputs) observe(solver, program, output_arguments(program), *outputs, "output");
  solver.give(given, "in the call's options");
  return solver.finish();
}

Call::Call(const Executable& executable, const Binding* binding, CallArguments arguments,
           const CallOptions& options)
    : executable_(&executable),
      given_sizes_(options.sizes),
      given_threads_(options.threads),
      threads_(thread_count(options.threads, executable.problem.machine.threads)),
      input_count_(arguments.inputs.size()),
      sizes_(call_sizes(executable, binding, arguments.inputs, arguments.outputs, options.sizes)),
      strides_(executable.program()),
      pointers_(argument_count(executable.program())) {
  const ir::Program& program = executable.program();
  add_slots(passed_inputs(program, binding), arguments.inputs);
  add_slots(output_arguments(program), arguments.outputs);

  reserve(count_bytes(executable, executable.entries.workspace_bytes, sizes_, threads_));
  if (binding != nullptr) {
    packed_ = binding->packed(sizes_);
  } else {
    const std::size_t bytes =
        count_bytes(executable, executable.entries.constant_bytes, sizes_, threads_);
    if (bytes > 0 || !input_arguments(program, Inputs::constant).empty()) {
      constants_at_ = reserve(bytes);
    }
  }
  for (Slot& slot : slots_) {
    // The input of an output in place goes wherever that output does.
    if (slot.partner && slot.argument < program.input_count) continue;
    if (!is_usable(executable.problem, slot.argument, slot.like)) {
      slot.copy_at = reserve(slot.like.element_count() * size_of(slot.like.type()));
    }
    may_copy_ = may_copy_ || slot.copy_at || slot.partner;
    strides_.set(slot.argument, slot.like, slot.copy_at.has_value());
    if (slot.partner) {
      strides_.set(slots_[*slot.partner].argument, slot.like, slot.copy_at.has_value());
    }
  }
}

void Call::add_slots(std::span<const int> numbers, std::span<const Buffer> buffers) {
  const ir::Program& program = executable_->program();
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    Slot& slot = slots_.emplace_back(Slot{numbers[i], buffers[i], reach_of(buffers[i])});
    if (slot.argument < program.input_count) continue;
    if (overlaps_itself(slot.like)) {
      fail(ErrorCode::argument, "output {} overlaps itself: its shape is {} and its strides are {}",
           name_of(slot), to_string(slot.like.shape()), to_string(slot.like.strides()));
    }
    if (const int input = program.outputs[i].in_place; input >= 0) {
      // A constant that has been bound is no argument any more.
      const auto partner = std::ranges::find(slots_, input, &Slot::argument);
      if (partner == slots_.end()) continue;
      slot.partner = partner - slots_.begin();
      partner->partner = slots_.size() - 1;
    }
  }
}

std::size_t Call::reserve(std::size_t bytes) {
  constexpr std::size_t kMost = std::size_t{1} << 62;
  if (bytes > kMost || aligned_bytes_ > kMost) {
    fail(ErrorCode::resource, "the call needs more workspace than can be addressed");
  }
  const std::size_t start = aligned_bytes_;
  aligned_bytes_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return start;
}

bool Call::matches(CallArguments arguments, const CallOptions& options) const {
  if (arguments.inputs.size() != input_count_ || arguments.size() != slots_.size() ||
      options.threads != given_threads_ || options.sizes != given_sizes_) {
    return false;
  }
  for (std::size_t place = 0; place < slots_.size(); ++place) {
    const Buffer& buffer = arguments[place];
    const Buffer& like = slots_[place].like;
    if (buffer.type() != like.type() || buffer.device() != like.device() ||
        !same_layout(buffer, like) || (place >= input_count_ && !buffer.writable())) {
      return false;
    }
  }
  return true;
}

void Call::run(CallArguments arguments, const CallOptions& options, std::byte* workspace) {
  check_overlap(arguments, options);
  if (aligned_bytes_ > 0) workspace += -reinterpret_cast<std::uintptr_t>(workspace) % kAlignment;
  for (std::size_t place = 0; const Slot& slot : slots_) {
    pointers_[slot.argument] = slot.copy_at ? workspace + *slot.copy_at : arguments[place].data();
    ++place;
  }
  if (may_copy_) copy_in(arguments, workspace);

  ExecutorState executor{.executor = &options.executor};
  Context context{
      .arguments = pointers_.data(),
      .strides = strides_.data(),
      .sizes = sizes_.data(),
      .workspace = workspace,
      .constants = packed_,
      .threads = threads_,
      .parallel_for = options.executor ? parallel_for_on_executor : parallel_for_on_pool,
      .runtime = &executor};
  if (constants_at_) {
    context.constants = workspace + *constants_at_;
    executable_->entries.prepare(&context);
  }
  if (context.fault == 0) executable_->entries.run(&context);

  if (executor.failure) std::rethrow_exception(executor.failure);
  if (context.fault != 0) report_fault(executable_->program(), context);
  if (may_copy_) copy_out(arguments, workspace);
}

void Call::check_overlap(CallArguments arguments, const CallOptions& options) const {
  for (std::size_t place = input_count_; place < slots_.size(); ++place) {
    const Slot& slot = slots_[place];
    const Buffer& output = arguments[place];
    for (std::size_t other = 0; other < place; ++other) {
      const Buffer& buffer = arguments[other];
      if (!ranges_meet(output.data(), slot.reach, buffer.data(), slots_[other].reach)) continue;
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

void Call::copy_in(CallArguments arguments, std::byte* workspace) {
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
      copy_elements(*source, dense_like(buffer, workspace + *slot.copy_at));
    } else if (source != &buffer && !same_view(*source, buffer)) {
      copy_elements(*source, buffer);
    }
  }
}

void Call::copy_out(CallArguments arguments, std::byte* workspace) const {
  for (std::size_t place = input_count_; place < slots_.size(); ++place) {
    if (const auto at = slots_[place].copy_at) {
      copy_elements(dense_like(arguments[place], workspace + *at), arguments[place]);
    }
  }
}

const std::string& Call::name_of(const Slot& slot) const {
  const ir::Program& program = executable_->program();
  return program.tensors[tensor_of(program, slot.argument)].name;
}

}  // namespace kiln::jit
