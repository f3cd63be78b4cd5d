#include "runtime/binding.h"

#include <kiln/error.h>

#include <optional>

#include "planner/size_classes.h"
#include "runtime/arguments.h"
#include "runtime/constant_pool.h"
#include "runtime/registry.h"
#include "support/delay_fork.h"
#include "support/fail.h"
#include "support/memory.h"

namespace kiln::runtime {
namespace {

std::vector<std::shared_ptr<void>> allocate_each(Device device,
                                                 std::span<const std::size_t> sizes) {
  if (device == Device::cpu()) return kiln::allocate_each(sizes);
  std::vector<std::shared_ptr<void>> blocks;
  for (const std::size_t bytes : sizes) {
    blocks.push_back(
        bytes == 0 ? nullptr : runtime_of(device).allocate(device, u8, Dims(bytes), std::nullopt));
  }
  return blocks;
}

}  // namespace

SizeSolver sizes_of_constants(const Signature& signature, std::span<const Buffer> constants) {
  const ir::Program& program = signature.program();
  SizeSolver sizes = compiled_sizes(signature);
  observe(sizes, program, input_arguments(program, Inputs::constant), constants, "constant input",
          signature.device());
  return sizes;
}

Binding::Binding(const Executable& executable, std::span<const Buffer> constants)
    : executable_(&executable), sizes_(sizes_of_constants(executable, constants)) {
  // Nothing says on which stream the constants are being made.
  runtime_of(executable.device()).wait_until_idle(executable.device());
  const KnownSizes known = SizeSolver(sizes_).known();

  KnownSizes completed = known;
  for (std::size_t size = 0; size < known.size(); ++size) {
    completed[size] = known[size].value_or(executable.problem.typical[size]);
  }
  std::vector<std::int64_t> sizes;
  try {
    SizeSolver trial = sizes_;
    trial.give(completed, "as a typical size");
    sizes = trial.finish(executable.preconditions);
  } catch (const Error&) {
    if (all_known(known)) throw;
    for (const Buffer& constant : constants) {
      waiting_.push_back(DeviceArray::copy_of(constant, executable.device()));
    }
    return;
  }
  packed_ = pack(constants, sizes);
  is_packed_ = true;
}

const std::shared_ptr<const PackedConstants>& Binding::packed(
    std::span<const std::int64_t> sizes) const {
  if (!is_packed_) {
    // A child must not inherit the mutex locked. On a device that no child can use, that does not
    // matter, and packing takes other locks.
    std::optional<DelayFork> delay;
    if (runtime_of(executable_->device()).traits.survives_fork) delay.emplace();
    const std::scoped_lock lock(mutex_);
    if (!packed_) packed_ = pack(std::vector<Buffer>(waiting_.begin(), waiting_.end()), sizes);
    waiting_.clear();
    is_packed_ = true;
  }
  return packed_;
}

std::shared_ptr<const PackedConstants> Binding::pack(std::span<const Buffer> constants,
                                                     std::span<const std::int64_t> sizes) const {
  const ir::Program& program = executable_->program();
  expect(planner::admits(executable_->problem.classes, sizes),
         "constants are outside the class of the code that packs them");
  std::vector<DeviceArray> copies;
  std::vector<void*> pointers(argument_count(program));
  StrideTable strides(program);
  for (std::size_t i = 0; const int argument : input_arguments(program, Inputs::constant)) {
    const Buffer& constant = constants[i++];
    const bool copied = !is_usable(*executable_, argument, constant);
    if (copied) copies.push_back(DeviceArray::copy_of(constant, executable_->device()));
    pointers[argument] = copied ? copies.back().data() : constant.data();
    strides.set(argument, constant, copied);
  }

  const Device device = executable_->device();
  const std::vector<std::size_t> bytes = executable_->constant_bytes(sizes);
  const auto packed = std::make_shared<PackedConstants>(allocate_each(device, bytes));
  const CallLayout layout{.program = executable_->problem.program,
                          .sizes = {sizes.begin(), sizes.end()},
                          .strides = strides.values(),
                          .threads = executable_->problem.machine.threads};
  const std::unique_ptr<Launcher> launcher = executable_->launcher({layout, Phases::pack, packed});
  const std::size_t workspace_bytes = launcher->workspace_bytes();
  const std::vector<std::shared_ptr<void>> workspace = allocate_each(device, {&workspace_bytes, 1});
  launcher->run({pointers.data(), static_cast<std::byte*>(workspace[0].get())}, {});
  synchronize(device);

  for (std::size_t n = 0; n < bytes.size(); ++n)
    (*packed)[n] = intern_constant(device, std::move((*packed)[n]), bytes[n]);
  return packed;
}

}  // namespace kiln::runtime
