#include "dsl/interpreter/interpreter.h"

#include <algorithm>

#include "dsl/interpreter/state.h"
#include "ir/held_values.h"
#include "ir/loops.h"
#include "support/element.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

std::byte* address(const Buffer& buffer, std::span<const std::int64_t> position) {
  std::int64_t offset = 0;
  for (std::size_t n = 0; n < position.size(); ++n) offset += position[n] * buffer.strides()[n];
  return static_cast<std::byte*>(buffer.data()) +
         (offset * static_cast<std::int64_t>(size_of(buffer.type())));
}

}  // namespace

Dims position_of(std::int64_t element, const Dims& shape) {
  Dims position = shape;
  for (std::size_t n = shape.size(); n-- > 0; element /= shape[n]) position[n] = element % shape[n];
  return position;
}

Value load_value(const Buffer& buffer, std::span<const std::int64_t> position) {
  const std::byte* element = address(buffer, position);
  if (is_float(buffer.type())) return {.real = load_float(element, buffer.type())};
  return {.integer = load_integer(element, buffer.type())};
}

Interpreter::State::State(const Program& program, std::span<const std::int64_t> sizes,
                          std::span<const Buffer> inputs, const InterpreterOptions& options)
    : program(program), inputs(inputs.begin(), inputs.end()), tensors(program.tensors.size()) {
  if (std::ssize(inputs) == given_input_count(program))
    this->inputs = with_held_values(program, inputs);
  if (sizes.size() != program.sizes.size() || std::ssize(this->inputs) != program.input_count) {
    fail(ErrorCode::argument, "the program has {} sizes and {} inputs, but {} and {} were given",
         program.sizes.size(), given_input_count(program), sizes.size(), inputs.size());
  }
  tf32 = options.tf32;
  fast_math = options.fast_math;
  bounds = options.bounds;
  outside.stages.resize(tensors.size());
  for (int number = 0; number < std::ssize(tensors); ++number) {
    const TensorInfo& tensor = program.tensors[number];
    Common& common = tensors[number];
    for (const Expr& extent : tensor.shape) {
      common.shape.push_back(std::max<std::int64_t>(evaluate_size(extent, sizes), 0));
      if (__builtin_mul_overflow(common.count, common.shape.back(), &common.count)) {
        fail(ErrorCode::resource, "{} has more than 2^63 elements", tensor.name);
      }
    }
    if (number < program.input_count) {
      check_argument(number, this->inputs[number]);
    } else if (has_definition(tensor)) {
      common.evaluator.emplace(program, number, sizes, *this);
    }
  }
  for (const LoopInfo& loop : program.loops) {
    for (std::size_t slot = 0; slot < loop.carried.size(); ++slot) {
      for (const int tensor : {loop.carried[slot].current, loop.carried[slot].last}) {
        tensors[tensor].loop = static_cast<int>(step_counts.size());
        tensors[tensor].slot = slot;
      }
    }
    const Expr& count = program.indices[loop.index].extent;
    step_counts.push_back(std::max<std::int64_t>(evaluate_size(count, sizes), 0));
  }
  check_accesses(program, sizes);
}

void Interpreter::State::check_argument(int tensor, const Buffer& buffer) const {
  const TensorInfo& info = program.tensors[tensor];
  const Dims shape = tensors[tensor].shape;
  if (buffer.type() == info.type && buffer.shape() == shape) return;
  fail(ErrorCode::argument, "{} must be {}{}, but its buffer is {}{}", info.name,
       to_string(info.type), to_string(shape), to_string(buffer.type()), to_string(buffer.shape()));
}

Interpreter::Interpreter(const Program& program, std::span<const std::int64_t> sizes,
                         std::span<const Buffer> inputs, const InterpreterOptions& options)
    : state_(std::make_unique<State>(program, sizes, inputs, options)) {}

Interpreter::~Interpreter() = default;

const Program& Interpreter::program() const { return state_->program; }

const std::vector<std::int64_t>& Interpreter::shape(int output) const {
  return state_->tensors[program().outputs.at(output).tensor].shape;
}

void Interpreter::check_output(int output, const Buffer& buffer) const {
  state_->check_argument(program().outputs.at(output).tensor, buffer);
}

std::optional<Value> Interpreter::element(int output, std::int64_t position, std::int64_t& work) {
  state_->work_left = work;
  try {
    const Value value = state_->request(program().outputs.at(output).tensor, position);
    work = state_->work_left;
    return value;
  } catch (const interpreter::OutOfWork&) {
    work = 0;
    return std::nullopt;
  }
}

void Interpreter::write(int output, const Buffer& destination) {
  check_output(output, destination);
  expect(destination.writable(), "the interpreter was given a read-only output");
  state_->work_left = kUnlimited;
  for (std::int64_t n = 0; n < destination.element_count(); ++n) {
    const Value value = state_->request(program().outputs[output].tensor, n);
    std::byte* element = address(destination, position_of(n, destination.shape()));
    if (is_float(destination.type())) {
      store_float(value.real, element, destination.type());
    } else {
      store_integer(value.integer, element, destination.type());
    }
  }
}

}  // namespace kiln::ir
