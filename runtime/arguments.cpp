#include "runtime/arguments.h"

#include <numeric>
#include <string>

#include "runtime/device_names.h"
#include "support/fail.h"

namespace kiln::runtime {

int argument_count(const ir::Program& program) {
  return program.input_count + static_cast<int>(program.outputs.size());
}

int tensor_of(const ir::Program& program, int argument) {
  return argument < program.input_count ? argument
                                        : program.outputs[argument - program.input_count].tensor;
}

std::vector<int> input_arguments(const ir::Program& program, Inputs which) {
  std::vector<int> arguments;
  for (int input = 0; input < program.input_count; ++input) {
    if (which == Inputs::all || program.tensors[input].constant == (which == Inputs::constant)) {
      arguments.push_back(input);
    }
  }
  return arguments;
}

std::vector<int> output_arguments(const ir::Program& program) {
  std::vector<int> arguments(program.outputs.size());
  std::iota(arguments.begin(), arguments.end(), program.input_count);
  return arguments;
}

void observe(SizeSolver& solver, const ir::Program& program, std::span<const int> arguments,
             std::span<const Buffer> buffers, std::string_view role, Device device) {
  if (buffers.size() != arguments.size()) {
    std::string names;
    for (const int argument : arguments) {
      names += (names.empty() ? " (" : ", ") + program.tensors[tensor_of(program, argument)].name;
    }
    fail(ErrorCode::argument, "expected {} {}{}{}{}, but got {}", arguments.size(), role,
         arguments.size() == 1 ? "" : "s", names, names.empty() ? "" : ")", buffers.size());
  }
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const ir::TensorInfo& tensor = program.tensors[tensor_of(program, arguments[i])];
    const Buffer& buffer = buffers[i];
    if (buffer.type() != tensor.type) {
      fail(ErrorCode::argument, "{} {} is {}, but was given a buffer of {}", role, tensor.name,
           to_string(tensor.type), to_string(buffer.type()));
    }
    const bool is_host_scalar = arguments[i] < program.input_count && tensor.shape.empty() &&
                                buffer.device() == Device::cpu();
    if (buffer.device() != device && !is_host_scalar) {
      fail(ErrorCode::argument, "{} {} is on {}, but the kernel runs on {}", role, tensor.name,
           to_string(buffer.device()), in_a_sentence(device));
    }
    if (arguments[i] >= program.input_count && !buffer.writable()) {
      fail(ErrorCode::argument, "{} {} was given a read-only buffer", role, tensor.name);
    }
    solver.observe(tensor_of(program, arguments[i]), buffer.shape());
  }
}

bool is_usable(const Signature& signature, int argument, const Buffer& buffer) {
  const planner::Problem& problem = signature.problem;
  if (buffer.device() != signature.device()) return false;
  if (!is_aligned(buffer, signature.argument_alignment)) return false;
  if (buffer.dense()) return true;
  if (problem.strided.empty() || !problem.strided[argument]) return false;
  for (int axis = 0; axis < buffer.rank(); ++axis) {
    const std::int64_t stride = buffer.strides()[axis];
    const bool fits = axis == buffer.rank() - 1 ? stride == 1 : stride > 0;
    if (!fits && buffer.shape()[axis] > 1) return false;
  }
  return true;
}

StrideTable::StrideTable(const ir::Program& program) {
  for (int argument = 0; argument < argument_count(program); ++argument) {
    starts_.push_back(strides_.size());
    strides_.resize(strides_.size() + program.tensors[tensor_of(program, argument)].shape.size());
  }
}

void StrideTable::set(int argument, const Buffer& buffer, bool copied) {
  const bool empty = buffer.element_count() == 0;
  std::int64_t dense = 1;
  for (int axis = buffer.rank() - 1; axis >= 0; --axis) {
    // A stride that is never stepped along may hold anything, so it is not passed on.
    const bool own = !copied && !empty && buffer.shape()[axis] > 1;
    strides_[starts_[argument] + axis] = own ? buffer.strides()[axis] : dense;
    if (!empty) dense *= buffer.shape()[axis];
  }
}

}  // namespace kiln::runtime
