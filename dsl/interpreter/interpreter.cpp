#include "dsl/interpreter/interpreter.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "dsl/interpreter/evaluator.h"
#include "ir/held_values.h"
#include "support/element.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

// Evaluation recurses into the tensors that it reads, up to this many nodes deep.
constexpr int kDeepestRecursion = 400;

// The elements of one tensor that have been computed. A spot check touches few of a large one's.
class Memo {
 public:
  static constexpr std::int64_t kPageSize = 32;

  /// Sets `is_new` if this took a new page.
  std::optional<Value>& at(std::int64_t position, bool& is_new) {
    const auto number = static_cast<std::size_t>(position / kPageSize);
    if (number < kNearPages && number >= near_.size()) near_.resize(number + 1);
    std::unique_ptr<Page>& page = number < kNearPages ? near_[number] : far_[number];
    is_new = !page;
    if (is_new) page = std::make_unique<Page>();
    return page->at(position % kPageSize);
  }

 private:
  using Page = std::array<std::optional<Value>, kPageSize>;
  static constexpr std::size_t kNearPages = std::size_t{1} << 17;

  std::vector<std::unique_ptr<Page>> near_;
  std::unordered_map<std::size_t, std::unique_ptr<Page>> far_;
};

// A scatter's writes, by the position that they hit.
struct Writes {
  std::int64_t done = 0;
  /// One went to a position that is itself unstable.
  bool anywhere = false;
  std::unordered_map<std::int64_t, std::vector<Value>> values;
};

struct Stage {
  std::vector<std::int64_t> shape;
  std::optional<Evaluator> evaluator;
  Memo memo;
  Writes writes;
};

// Thrown to abandon an evaluation. Neither is a failure, and neither leaves the interpreter.
struct OutOfWork {};
struct Needed {
  int tensor;
  std::int64_t position;
};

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

struct Interpreter::State final : Environment {
  State(const Program& program, std::span<const std::int64_t> sizes, std::span<const Buffer> inputs,
        const InterpreterOptions& options);

  Value read(int tensor, std::span<const std::int64_t> position) override;
  void spend(std::int64_t work) override {
    if (work_left < work) throw OutOfWork{};
    work_left -= work;
  }

  void check_argument(int tensor, const Buffer& buffer) const;
  std::int64_t locate(int tensor, std::span<const std::int64_t> position, bool is_write) const;
  Value request(int tensor, std::int64_t position);
  Value element(int tensor, std::int64_t position);
  Value scattered(int tensor, std::int64_t position);
  void collect_writes(int tensor, Evaluator& evaluator);

  const Program& program;
  std::vector<Buffer> inputs;
  std::vector<Stage> stages;
  std::int64_t work_left = 0;
  int depth = 0;
};

Interpreter::State::State(const Program& program, std::span<const std::int64_t> sizes,
                          std::span<const Buffer> inputs, const InterpreterOptions& options)
    : program(program), inputs(inputs.begin(), inputs.end()), stages(program.tensors.size()) {
  if (std::ssize(inputs) == given_input_count(program))
    this->inputs = with_held_values(program, inputs);
  if (sizes.size() != program.sizes.size() || std::ssize(this->inputs) != program.input_count) {
    fail(ErrorCode::argument, "the program has {} sizes and {} inputs, but {} and {} were given",
         program.sizes.size(), given_input_count(program), sizes.size(), inputs.size());
  }
  tf32 = options.tf32;
  fast_math = options.fast_math;
  bounds = options.bounds;
  for (int number = 0; number < std::ssize(stages); ++number) {
    const TensorInfo& tensor = program.tensors[number];
    Stage& stage = stages[number];
    std::int64_t count = 1;
    for (const Expr& extent : tensor.shape) {
      stage.shape.push_back(std::max<std::int64_t>(evaluate_size(extent, sizes), 0));
      if (__builtin_mul_overflow(count, stage.shape.back(), &count)) {
        fail(ErrorCode::resource, "{} has more than 2^63 elements", tensor.name);
      }
    }
    if (number < program.input_count) {
      check_argument(number, this->inputs[number]);
    } else {
      stage.evaluator.emplace(program, number, sizes, *this);
    }
  }
  check_accesses(program, sizes);
}

void Interpreter::State::check_argument(int tensor, const Buffer& buffer) const {
  const TensorInfo& info = program.tensors[tensor];
  const Dims shape = stages[tensor].shape;
  if (buffer.type() == info.type && buffer.shape() == shape) return;
  fail(ErrorCode::argument, "{} must be {}{}, but its buffer is {}{}", info.name,
       to_string(info.type), to_string(shape), to_string(buffer.type()), to_string(buffer.shape()));
}

std::int64_t Interpreter::State::locate(int tensor, std::span<const std::int64_t> position,
                                        bool is_write) const {
  const std::vector<std::int64_t>& shape = stages[tensor].shape;
  std::int64_t element = 0;
  for (std::size_t n = 0; n < shape.size(); ++n) {
    if (position[n] < 0 || position[n] >= shape[n]) {
      fail(ErrorCode::out_of_bounds, "a {} at {} is outside {}, whose shape is {}",
           is_write ? "scatter" : "read", to_string(Dims(position)), program.tensors[tensor].name,
           to_string(Dims(shape)));
    }
    element = (element * shape[n]) + position[n];
  }
  return element;
}

Value Interpreter::State::read(int tensor, std::span<const std::int64_t> position) {
  const std::int64_t located = locate(tensor, position, false);
  return tensor < program.input_count ? load_value(inputs[tensor], position)
                                      : element(tensor, located);
}

// An element that lies too deep to recurse into is computed first, and then its user again.
Value Interpreter::State::request(int tensor, std::int64_t position) {
  std::vector<Needed> waiting;
  for (Needed next{tensor, position};;) {
    try {
      depth = 0;
      const Value value = element(next.tensor, next.position);
      if (waiting.empty()) return value;
      next = waiting.back();
      waiting.pop_back();
    } catch (const Needed& needed) {
      waiting.push_back(std::exchange(next, needed));
    }
  }
}

Value Interpreter::State::element(int tensor, std::int64_t position) {
  Stage& stage = stages[tensor];
  bool is_new = false;
  std::optional<Value>& known = stage.memo.at(position, is_new);
  if (known) return *known;
  if (is_new) spend(Memo::kPageSize);  // so that the limit on work limits memory too

  Evaluator& evaluator = stage.evaluator.value();
  const int outer_depth = depth;
  depth += evaluator.depth();
  if (outer_depth > 0 && depth > kDeepestRecursion) throw Needed{tensor, position};
  if (program.tensors[tensor].kind == TensorKind::scatter) {
    collect_writes(tensor, evaluator);
    known = scattered(tensor, position);
  } else {
    evaluator.move_to(position);
    known = evaluator.value();
  }
  if (known->identity == 0 && !fast_math) known->identity = joint_identity(~tensor, position);
  depth = outer_depth;
  return *known;
}

void Interpreter::State::collect_writes(int tensor, Evaluator& evaluator) {
  Writes& writes = stages[tensor].writes;
  for (const std::int64_t count = evaluator.point_count(); writes.done < count; ++writes.done) {
    evaluator.move_to(writes.done);
    Dims position = stages[tensor].shape;
    bool stable = true;
    for (std::size_t n = 0; n < position.size(); ++n) {
      const Value part = evaluator.position(n);
      position[n] = part.integer;
      stable = stable && part.error == 0;
    }
    const Value value = evaluator.value();
    if (stable)
      writes.values[locate(program.tensors[tensor].base, position, true)].push_back(value);
    writes.anywhere = writes.anywhere || !stable;
  }
}

Value Interpreter::State::scattered(int tensor, std::int64_t position) {
  const TensorInfo& info = program.tensors[tensor];
  const Stage& stage = stages[tensor];
  if (stage.writes.anywhere) return {.error = kUnstable};
  const auto base = [&] { return read(info.base, position_of(position, stage.shape)); };
  const auto hits = stage.writes.values.find(position);
  if (hits == stage.writes.values.end()) return base();

  if (info.scatter == ScatterKind::assign) {
    Value winner = hits->second.back();
    for (const Value& other : std::span(hits->second).first(hits->second.size() - 1)) {
      winner = hull(winner, other, info.type);
    }
    return winner;
  }
  const auto convert = [](const Value& value, DType from, DType to) {
    return from == to ? value : apply({Op::cast, to, from}, value, value);
  };
  const DType wide = arithmetic_type(info.type);
  ReductionKind reduction =
      info.scatter == ScatterKind::max ? ReductionKind::max : ReductionKind::min;
  if (info.scatter == ScatterKind::add) reduction = ReductionKind::sum;
  Accumulator accumulator(reduction, wide);
  accumulator.add(convert(base(), info.type, wide));
  for (const Value& value : hits->second) accumulator.add(convert(value, info.value->type, wide));
  return convert(accumulator.result(), wide, info.type);
}

Interpreter::Interpreter(const Program& program, std::span<const std::int64_t> sizes,
                         std::span<const Buffer> inputs, const InterpreterOptions& options)
    : state_(std::make_unique<State>(program, sizes, inputs, options)) {}

Interpreter::~Interpreter() = default;

const Program& Interpreter::program() const { return state_->program; }

const std::vector<std::int64_t>& Interpreter::shape(int output) const {
  return state_->stages[program().outputs.at(output).tensor].shape;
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
  } catch (const OutOfWork&) {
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
