#include "runtime/call.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "planner/size_classes.h"
#include "runtime/cpu/processors.h"
#include "runtime/executable.h"
#include "runtime/registry.h"
#include "runtime/sizes.h"
#include "support/fail.h"

namespace kiln::runtime {
namespace {

std::vector<int> passed_inputs(const ir::Program& program, const SizeSolver* bound) {
  return input_arguments(program, bound != nullptr ? Inputs::varying : Inputs::all);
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

void* bits_of(const Buffer& scalar) {
  void* word = nullptr;
  std::memcpy(static_cast<void*>(&word), scalar.data(), size_of(scalar.type()));
  return word;
}

Buffer dense_like(const Buffer& buffer, std::byte* memory) {
  return {static_cast<void*>(memory), buffer.type(), buffer.shape(), {.device = buffer.device()}};
}

}  // namespace

std::vector<std::int64_t> call_sizes(const Signature& signature, const SizeSolver* bound,
                                     std::span<const Buffer> inputs,
                                     std::optional<std::span<const Buffer>> outputs,
                                     const Sizes& given) {
  const ir::Program& program = signature.program();
  const Device device = signature.device();
  SizeSolver solver = bound != nullptr ? *bound : compiled_sizes(signature);
  observe(solver, program, passed_inputs(program, bound), inputs, "input", device);
  if (outputs) observe(solver, program, output_arguments(program), *outputs, "output", device);
  solver.give(given, "in the call's options");
  return solver.finish(signature.preconditions);
}

Call::Call(const Signature& signature, const SizeSolver* bound, const CallArguments& arguments,
           const CallOptions& options, const MakeLauncher& make_launcher)
    : signature_(&signature),
      given_sizes_(options.sizes),
      given_threads_(options.threads),
      argument_alignment_(signature.argument_alignment),
      memory_alignment_(signature.memory_alignment),
      input_count_(arguments.inputs.size()),
      pointers_(argument_count(signature.program())) {
  const ir::Program& program = signature.program();
  CallLayout layout{.program = signature.problem.program,
                    .threads = thread_count(options.threads, signature.problem.machine.threads)};
  layout.sizes = call_sizes(signature, bound, arguments.inputs, arguments.outputs, options.sizes);
  add_slots(passed_inputs(program, bound), arguments.inputs);
  add_slots(output_arguments(program), arguments.outputs);

  WorkspaceLayout workspace(memory_alignment_);
  StrideTable strides(program);
  for (Slot& slot : slots_) {
    // The input of an output in place goes wherever that output does.
    if (slot.partner && slot.argument < program.input_count) continue;
    slot.by_value = slot.like.device() != signature.device();
    if (slot.by_value) {
      layout.by_value.push_back(slot.argument);
    } else if (!is_usable(signature, slot.argument, slot.like)) {
      slot.copy_at = workspace.reserve(slot.like.element_count() * size_of(slot.like.type()));
    }
    may_copy_ = may_copy_ || slot.copy_at || slot.partner;
    strides.set(slot.argument, slot.like, slot.copy_at.has_value());
    if (slot.partner) {
      strides.set(slots_[*slot.partner].argument, slot.like, slot.copy_at.has_value());
    }
  }
  layout.strides = strides.values();
  layout.stride_divisor = stride_divisor();
  launcher_ = make_launcher(std::move(layout));
  launcher_at_ = workspace.reserve(launcher_->workspace_bytes());
  aligned_bytes_ = workspace.bytes();
}

// It holds whether or not an argument is copied.
std::int64_t Call::stride_divisor() const {
  if (signature_->problem.strided.empty()) return 0;
  std::int64_t divisor = 0;
  for (const Slot& slot : slots_) {
    if (!planner::has_classed_strides(signature_->problem, slot.argument)) continue;
    const Buffer& buffer = slot.like;
    for (int axis = 0; axis + 1 < buffer.rank(); ++axis) {
      // The strides of a dense copy are multiples of a row's length.
      divisor = std::gcd(divisor, buffer.shape()[buffer.rank() - 1]);
      if (buffer.shape()[axis] > 1 && buffer.strides()[axis] > 0)
        divisor = std::gcd(divisor, buffer.strides()[axis]);
    }
  }
  return divisor;
}

void Call::add_slots(std::span<const int> numbers, std::span<const Buffer> buffers) {
  const ir::Program& program = signature_->program();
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
  check_memory(arguments, options);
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
  launcher_->run({pointers_.data(), workspace + launcher_at_}, options);
  if (may_copy_) copy_out(arguments, workspace, options.stream);
}

void Call::check_memory(const CallArguments& arguments, const CallOptions& options) const {
  const std::span<std::byte>& lent = options.workspace;
  struct Subject {
    const Call& call;
    const CallArguments& arguments;
    const std::span<std::byte>& lent;
  } const subject{*this, arguments, lent};
  const KilnRangeOf range_of = [](const void* data, std::int64_t place) {
    const auto& subject = *static_cast<const Subject*>(data);
    const auto address = reinterpret_cast<std::uintptr_t>(subject.arguments[place].data());
    const auto& [begin, end] = subject.call.slots_[place].range;
    return KilnRange{address + begin, address + end};
  };
  const KilnCollides collides = [](const void* data, std::int64_t written, std::int64_t other) {
    const auto& subject = *static_cast<const Subject*>(data);
    return subject.call.collides(subject.arguments, subject.lent, written, other);
  };
  const KilnArrays arrays = {static_cast<std::int64_t>(input_count_),
                             static_cast<std::int64_t>(arguments.size()), &subject, range_of,
                             collides};
  KilnMemoryVerdict verdict = kiln_check_outputs(arrays);
  if (verdict.problem == KILN_MEMORY_FITS && lent.data() != nullptr) {
    verdict = kiln_check_workspace(arrays, reinterpret_cast<std::uintptr_t>(lent.data()),
                                   lent.size(), workspace_bytes());
  }
  if (verdict.problem != KILN_MEMORY_FITS) refuse(verdict, lent.size());
}

bool Call::collides(const CallArguments& arguments, std::span<std::byte> lent, std::int64_t written,
                    std::int64_t other) const {
  if (written == KILN_WORKSPACE) {
    const Buffer used(static_cast<void*>(lent.data()), u8, Dims(workspace_bytes()));
    return overlap(used, arguments[other]);
  }
  const bool in_place = slots_[written].partner == static_cast<std::size_t>(other);
  if (in_place && same_view(arguments[written], arguments[other])) return false;
  return overlap(arguments[written], arguments[other]);
}

void Call::refuse(KilnMemoryVerdict verdict, std::size_t lent_bytes) const {
  if (verdict.problem == KILN_WORKSPACE_TOO_SHORT) {
    fail(ErrorCode::argument, "the workspace has {} bytes, but this call needs {}", lent_bytes,
         workspace_bytes());
  }
  const auto other = static_cast<std::size_t>(verdict.other);
  if (verdict.problem == KILN_WORKSPACE_OVERLAPS)
    fail(ErrorCode::argument, "the workspace overlaps {}", name_of(slots_[other]));
  const Slot& output = slots_[verdict.written];
  fail(ErrorCode::argument, "output {} overlaps {} {}{}", name_of(output),
       other < input_count_ ? "input" : "output", name_of(slots_[other]),
       output.partner == other ? " without being the same view of it" : "");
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
      runtime_of(signature_->device())
          .copy_within(*source, dense_like(buffer, workspace + *slot.copy_at), stream);
    } else if (source != &buffer && !same_view(*source, buffer)) {
      runtime_of(signature_->device()).copy_within(*source, buffer, stream);
    }
  }
}

void Call::copy_out(const CallArguments& arguments, std::byte* workspace, Stream stream) const {
  for (std::size_t place = input_count_; place < slots_.size(); ++place) {
    if (const auto at = slots_[place].copy_at) {
      runtime_of(signature_->device())
          .copy_within(dense_like(arguments[place], workspace + *at), arguments[place], stream);
    }
  }
}

const std::string& Call::name_of(const Slot& slot) const {
  const ir::Program& program = signature_->program();
  return program.tensors[tensor_of(program, slot.argument)].name;
}

}  // namespace kiln::runtime
