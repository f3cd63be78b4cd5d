#include "jit/held_inputs.h"

#include "ir/held_values.h"
#include "runtime/arguments.h"

namespace kiln::jit {
namespace {

std::vector<int> given_arguments(const ir::Program& program, runtime::Inputs which) {
  std::vector<int> arguments = runtime::input_arguments(program, which);
  std::erase_if(arguments, [&](int input) { return program.tensors[input].values != nullptr; });
  return arguments;
}

// The usual error would count the held ones too.
void check_count(const runtime::Signature& signature, runtime::Inputs which,
                 std::span<const Buffer> given, std::string_view role) {
  const std::vector<int> arguments = given_arguments(signature.program(), which);
  if (given.size() == arguments.size()) return;
  runtime::SizeSolver unused(signature.program());
  runtime::observe(unused, signature.program(), arguments, given, role, signature.device());
}

}  // namespace

bool HeldInputs::are_all_constants() const {
  return given_arguments(signature_->program(), runtime::Inputs::constant).empty();
}

std::vector<Buffer> HeldInputs::after_constants(std::span<const Buffer> constants,
                                                std::vector<DeviceArray>& copies) const {
  check_count(*signature_, runtime::Inputs::constant, constants, "constant input");
  copies = copy_to_device();
  return after(constants, copies);
}

std::vector<Buffer> HeldInputs::after_inputs(std::span<const Buffer> inputs) const {
  check_count(*signature_, runtime::Inputs::all, inputs, "input");
  // A child process must not inherit the mutex locked, and can use only the host.
  if (signature_->device() == Device::cpu()) return after(inputs, {});
  const std::scoped_lock lock(mutex_);
  if (copies_.empty()) copies_ = copy_to_device();
  return after(inputs, copies_);
}

std::vector<DeviceArray> HeldInputs::copy_to_device() const {
  std::vector<DeviceArray> copies;
  if (signature_->device() == Device::cpu()) return copies;
  for (const Buffer& values : ir::with_held_values(signature_->program(), {}))
    copies.push_back(DeviceArray::copy_of(values, signature_->device()));
  return copies;
}

std::vector<Buffer> HeldInputs::after(std::span<const Buffer> given,
                                      const std::vector<DeviceArray>& copies) const {
  if (copies.empty()) return ir::with_held_values(signature_->program(), given);
  std::vector<Buffer> all(given.begin(), given.end());
  all.insert(all.end(), copies.begin(), copies.end());
  return all;
}

}  // namespace kiln::jit
