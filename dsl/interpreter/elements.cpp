// The elements of tensors, each computed when it is first needed.

#include "dsl/interpreter/state.h"
#include "ir/loops.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::ir {

using namespace interpreter;

namespace {

// To abandon a deep evaluation takes about this much work. It counts in loops, whose steps can make
// it happen again and again.
constexpr std::int64_t kWorkOfAbandoning = 20'000;

}  // namespace

std::optional<Value>& interpreter::Memo::at(std::int64_t position, bool& is_new) {
  const auto number = static_cast<std::size_t>(position / kPageSize);
  const bool is_near = number < kNearPages && !is_sparse;
  if (is_near && number >= near_.size()) near_.resize(number + 1);
  std::unique_ptr<Page>& page = is_near ? near_[number] : far_[number];
  is_new = !page;
  if (is_new) page = std::make_unique<Page>();
  return page->at(position % kPageSize);
}

std::int64_t Interpreter::State::locate(int tensor, std::span<const std::int64_t> position,
                                        bool is_write) const {
  const std::vector<std::int64_t>& shape = tensors[tensor].shape;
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
                                      : fetch(*current, tensor, located);
}

// An element that lies too deep to recurse into is computed first, and then its user again.
Value Interpreter::State::request(int tensor, std::int64_t position) {
  std::vector<Needed> waiting;
  for (Needed next{&outside, tensor, position};;) {
    try {
      depth = 0;
      const Value value = element(*next.frame, next.tensor, next.position);
      if (waiting.empty()) return value;
      next = waiting.back();
      waiting.pop_back();
    } catch (const Needed& needed) {
      if (needed.frame->run != nullptr && !needed.frame->run->is_whole) spend(kWorkOfAbandoning);
      waiting.push_back(std::exchange(next, needed));
    }
  }
}

Value Interpreter::State::fetch(Frame& reader, int tensor, std::int64_t position) {
  if (tensor < program.input_count)
    return load_value(inputs[tensor], position_of(position, tensors[tensor].shape));
  Frame* frame = &reader;
  while (frame->run != nullptr && frame->run->loop != program.tensors[tensor].loop)
    frame = frame->run->outer;
  return element(*frame, tensor, position);
}

Value Interpreter::State::element(Frame& frame, int tensor, std::int64_t position) {
  const TensorKind kind = program.tensors[tensor].kind;
  if (kind == TensorKind::carried && frame.run->is_whole)
    return frame.run->carried[tensors[tensor].slot][position];
  bool is_new = false;
  std::optional<Value>& known = frame.stages[tensor - frame.first].memo.at(position, is_new);
  if (known) return *known;
  if (is_new) spend(Memo::kPageSize);  // so that the limit on work limits memory too

  const int outer_depth = depth;
  depth += has_definition(program.tensors[tensor]) ? evaluator_in(frame, tensor).depth() : 4;
  // A loop leaves room for its body.
  const int deepest = kind == TensorKind::last ? kDeepestRecursion / 2 : kDeepestRecursion;
  if (outer_depth > 0 && depth > deepest) throw Needed{&frame, tensor, position};
  known = compute(frame, tensor, position);
  if (known->identity == 0 && !fast_math)
    known->identity = joint_identity(~tensor ^ frame.identity, position);
  depth = outer_depth;
  return *known;
}

Value Interpreter::State::compute(Frame& frame, int tensor, std::int64_t position) {
  const TensorKind kind = program.tensors[tensor].kind;
  const std::size_t slot = tensors[tensor].slot;
  if (kind == TensorKind::scatter) return scattered(frame, tensor, position);
  if (kind == TensorKind::carried) return carried_into(*frame.run, frame.step, slot, position);
  if (kind == TensorKind::last) {
    Run& run = run_in(frame, tensors[tensor].loop);
    return run.is_whole ? last_by_steps(run, slot, position)
                        : last_by_elements(run, slot, position);
  }
  Evaluator& evaluator = evaluator_in(frame, tensor);
  Frame* const reader = std::exchange(current, &frame);
  evaluator.move_to(position);
  const Value value = evaluator.value();
  current = reader;
  return value;
}

Evaluator& Interpreter::State::evaluator_in(Frame& frame, int tensor) {
  Evaluator& common = tensors[tensor].evaluator.value();
  if (frame.run == nullptr) return common;
  std::optional<Evaluator>& own = frame.stages[tensor - frame.first].evaluator;
  if (own) return *own;
  spend(4 * common.size());
  own.emplace(common).tell_apart(frame.identity);
  for (const Frame* around = &frame; around->run != nullptr; around = around->run->outer)
    own->fix_index(program.loops[around->run->loop].index, around->step);
  return *own;
}

const Writes& Interpreter::State::writes_of(Frame& frame, int tensor) {
  Writes& writes = frame.stages[tensor - frame.first].writes;
  Evaluator& evaluator = evaluator_in(frame, tensor);
  Frame* const reader = std::exchange(current, &frame);
  for (const std::int64_t count = evaluator.point_count(); writes.done < count; ++writes.done) {
    evaluator.move_to(writes.done);
    Dims position = tensors[tensor].shape;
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
  current = reader;
  return writes;
}

Value Interpreter::State::scattered(Frame& frame, int tensor, std::int64_t position) {
  const TensorInfo& info = program.tensors[tensor];
  const Writes& writes = writes_of(frame, tensor);
  if (writes.anywhere) return {.error = kUnstable};
  const auto base = [&] { return fetch(frame, info.base, position); };
  const auto hits = writes.values.find(position);
  if (hits == writes.values.end()) return base();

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

}  // namespace kiln::ir
