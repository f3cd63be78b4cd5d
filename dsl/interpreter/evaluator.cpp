#include "dsl/interpreter/evaluator.h"

#include <kiln/buffer.h>
#include <kiln/error.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <unordered_map>
#include <utility>

#include "dsl/interpreter/sorting.h"
#include "ir/associativity.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

constexpr int kCombinerCalls = 0;

bool has(const std::vector<int>& list, int item) {
  return std::ranges::find(list, item) != list.end();
}

bool is_scan(Op op, std::int64_t kind) {
  return op == Op::custom_reduce ? ir::scan_kind(kind) != ScanKind::none
                                 : keeps_first_index(static_cast<ReductionKind>(kind));
}

// Gives indices their values back when a reduction, which hides them, ends in any way.
class SavedIndices {
 public:
  explicit SavedIndices(std::vector<std::int64_t>& indices) : indices_(indices), saved_(indices) {}
  SavedIndices(const SavedIndices&) = delete;
  SavedIndices& operator=(const SavedIndices&) = delete;
  ~SavedIndices() { std::copy(saved_.begin() + 1, saved_.end(), indices_.begin() + 1); }

 private:
  std::vector<std::int64_t>& indices_;
  std::vector<std::int64_t> saved_;
};

}  // namespace

Evaluator::Evaluator(const Program& program, int tensor, std::span<const std::int64_t> sizes,
                     Environment& environment)
    : environment_(environment) {
  std::unordered_map<std::int64_t, int> places;
  const auto place_of = [&](std::int64_t index) {
    const auto [entry, is_new] = places.emplace(index, indices_.size());
    if (is_new) {
      indices_.push_back(0);
      numbers_.push_back(index);
      extents_.push_back(
          std::max<std::int64_t>(evaluate_size(program.indices[index].extent, sizes), 0));
    }
    return entry->second;
  };
  const TensorInfo& info = program.tensors[tensor];
  for (const int index : info.indices) own_indices_.push_back(place_of(index));

  std::vector<Expr> roots = info.position;
  roots.push_back(info.value);
  std::unordered_map<Expr, int> numbers;
  for_each_node(roots, [&](const Expr& node) {
    Step step{{node->op, node->type, node->operands.empty() ? node->type : node[0]->type}};
    step.number = node->op == Op::index ? place_of(node->value) : node->value;
    if (node->op == Op::size) step.value.integer = sizes[node->value];
    if (node->op == Op::constant)
      step.value = {as_real(node).value_or(0), as_integer(node).value_or(0)};
    for (const Expr& operand : node->operands) {
      step.operands.push_back(numbers.at(operand));
      ++steps_[step.operands.back()].uses;
    }
    find_free_indices(step, node);
    step.operation.in_combiner = has(step.free, kCombinerCalls);
    step.operation.tf32 = environment.tf32;
    step.operation.fast_math = environment.fast_math;
    step.operation.site = joint_identity(tensor, steps_.size());
    step.is_associative = node->op == Op::custom_reduce && is_associative(node);
    numbers.emplace(node, steps_.size());
    steps_.push_back(std::move(step));
  });
  for (const Expr& root : roots) {
    roots_.push_back(numbers.at(root));
    depth_ = std::max(depth_, root->height + 4);
  }
}

void Evaluator::find_free_indices(Step& step, const Expr& node) {
  const auto depend_on = [&](int operand, const std::vector<int>& hidden) {
    for (const int index : steps_[operand].free) {
      if (!has(hidden, index) && !has(step.free, index)) step.free.push_back(index);
    }
  };
  if (node->op == Op::index) step.free = {static_cast<int>(step.number)};
  if (node->op == Op::state) step.free = {kCombinerCalls};
  if (node->op != Op::reduce && node->op != Op::custom_reduce) {
    for (const int operand : step.operands) depend_on(operand, {});
    return;
  }
  const bool is_custom = node->op == Op::custom_reduce;
  for (const int index : is_custom ? std::span<const int>(steps_[step.operands[0]].operands)
                                   : std::span<const int>(step.operands).subspan(1)) {
    step.bound.push_back(static_cast<int>(steps_[index].number));
  }
  depend_on(step.operands[is_custom ? 1 : 0], step.bound);
  if (is_custom) depend_on(step.operands[2], {});
  const bool scans = is_scan(node->op, node->value);
  if (scans) step.free.push_back(step.bound.front());
  step.keeps_all =
      scans || !std::ranges::all_of(own_indices_, [&](int own) { return has(step.free, own); });
}

std::int64_t Evaluator::count_points(std::span<const int> indices) const {
  std::int64_t count = 1;
  for (const int index : indices) {
    if (__builtin_mul_overflow(count, extents_[index], &count)) {
      count = std::numeric_limits<std::int64_t>::max();
    }
  }
  return count;
}

void Evaluator::set_indices(std::span<const int> indices, std::int64_t point) {
  if (indices.empty()) return;
  for (std::size_t n = indices.size() - 1; n > 0; --n) {
    indices_[indices[n]] = point % extents_[indices[n]];
    point /= extents_[indices[n]];
  }
  indices_[indices.front()] = point;
}

void Evaluator::move_to(std::int64_t point) { set_indices(own_indices_, point); }

void Evaluator::fix_index(int index, std::int64_t value) {
  const auto found = std::ranges::find(numbers_, index);
  if (found != numbers_.end()) indices_[found - numbers_.begin()] = value;
}

void Evaluator::tell_apart(std::uint64_t step) {
  for (Step& own : steps_) own.operation.site = joint_identity(own.operation.site, step);
}

Value Evaluator::evaluate_root(int step) {
  environment_.spend(std::ssize(steps_));
  return evaluate(step);
}

Value Evaluator::evaluate(int number) {
  Step& step = steps_[number];
  if (step.operation.op == Op::index) return {.integer = indices_[step.number]};
  if (step.operation.op == Op::state) return state_[step.number];
  if (step.operation.op == Op::constant || step.operation.op == Op::size) return step.value;
  const auto computed = [&] {
    Value value = compute(step);
    if (!environment_.bounds) value.error = value.slack = 0;
    return value;
  };
  if (step.uses < 2) return computed();

  const auto value_of = [&](int index) { return indices_[index]; };
  if (!step.remembered_at ||
      !std::ranges::equal(*step.remembered_at, step.free, {}, {}, value_of)) {
    step.value = computed();
    if (!step.remembered_at) step.remembered_at.emplace(step.free.size());
    std::ranges::transform(step.free, step.remembered_at->begin(), value_of);
  }
  return step.value;
}

Value Evaluator::compute(Step& step) {
  const std::vector<int>& operands = step.operands;
  const Op op = step.operation.op;
  if (op == Op::read) return read(step);
  if (op == Op::where) return choose(step);
  if (op == Op::reduce)
    return is_sort(static_cast<ReductionKind>(step.number)) ? sort(step) : run(step).front();
  if (op == Op::component) return run(steps_[operands[0]])[step.number];

  const Value a = evaluate(operands[0]);
  if (op == Op::logical_and || op == Op::logical_or) {
    const bool decided = (a.integer != 0) == (op == Op::logical_or);
    if (a.unstable()) return {.integer = a.integer, .error = kUnstable};
    return decided ? a : evaluate(operands[1]);
  }
  const Operation operation = operation_of(step);
  if (op == Op::bitcast && steps_[operands[0]].operation.op == Op::abs &&
      is_float(operation.operand_type) && !is_float(operation.type))
    return bits_of_magnitude(a, operation.operand_type);
  if (operands.size() == 1) return apply(operation, a, a);
  // However inexact a number is, it equals itself: isnan(x) is `x != x`.
  if (step.operation.type == boolean && operands[0] == operands[1] && !a.unstable()) {
    return apply(operation, {a.real, a.integer}, {a.real, a.integer});
  }
  const Value b = evaluate(operands[1]);
  return apply(operation, a, b, operands.size() == 3 ? evaluate(operands[2]) : Value());
}

// Reductions and scans may share a part of their combiners.
Operation Evaluator::operation_of(const Step& step) const {
  Operation operation = step.operation;
  operation.in_combiner = operation.in_combiner && may_regroup_;
  return operation;
}

Value Evaluator::read(const Step& step) {
  std::array<std::int64_t, kMaxRank> position{};
  for (std::size_t n = 0; n < step.operands.size(); ++n) {
    const Value part = evaluate(step.operands[n]);
    if (part.error > 0) return {.error = kUnstable};
    position.at(n) = part.integer;
  }
  return environment_.read(static_cast<int>(step.number),
                           std::span(position).first(step.operands.size()));
}

Value Evaluator::choose(const Step& step) {
  const Value condition = evaluate(step.operands[0]);
  const int taken = condition.integer != 0 ? 1 : 2;
  const Value chosen = evaluate(step.operands[taken]);
  if (!condition.unstable()) return chosen;
  // Either branch may be taken. They are often close, as at the bend of where(x > 0, x, 0).
  try {
    return hull(chosen, evaluate(step.operands[3 - taken]), step.operation.type);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_bounds) throw;
    return {chosen.real, chosen.integer, kUnstable};
  }
}

Value Evaluator::sort(Step& step) {
  std::vector<std::int64_t> row;
  for (const int index : std::span(step.free).first(step.free.size() - 1))
    row.push_back(indices_[index]);
  Progress& progress = step.progress[row];
  const bool gives_positions = gives_position(static_cast<ReductionKind>(step.number));
  const std::int64_t length = extents_[step.bound.back()];
  const std::int64_t rank = indices_[step.bound.front()];
  if (rank >= length) return {.integer = gives_positions ? -1 : 0};
  if (progress.results.empty()) {
    for (const SavedIndices saved(indices_); progress.done < length; ++progress.done) {
      environment_.spend(std::ssize(steps_));
      indices_[step.bound.back()] = progress.done;
      const Value key = evaluate(step.operands[0]);
      progress.state.push_back(key);
    }
    progress.results =
        sorted(std::exchange(progress.state, {}), step.operation.operand_type, gives_positions);
  }
  Value result = progress.results[rank];
  if (result.identity != 0 || environment_.fast_math) return result;
  result.identity = joint_identity(step.operation.site, rank);
  for (const std::int64_t index : row) result.identity = joint_identity(result.identity, index);
  return result;
}

// The result of a reduction or a scan at the present indices.
std::span<const Value> Evaluator::run(Step& step) {
  const bool is_custom = step.operation.op == Op::custom_reduce;
  const bool scans = is_scan(step.operation.op, step.number);
  const bool backward = is_custom && ir::scan_kind(step.number) == ScanKind::backward;
  std::vector<std::int64_t> key;
  for (const int index : std::span(step.free).first(step.free.size() - (scans ? 1 : 0))) {
    key.push_back(indices_[index]);
  }
  if (!step.keeps_all && !step.progress.contains(key)) step.progress.clear();
  Progress& progress = step.progress[key];

  const std::int64_t count = count_points(step.bound);
  const std::int64_t here = indices_[step.bound.front()];
  const std::int64_t needed = !scans ? count : backward ? count - here : here + 1;
  if (progress.done < needed || progress.results.empty()) {
    if (is_custom && progress.state.empty()) progress.state = evaluate_tuple(step.operands[2]);
    if (!is_custom && !progress.accumulator) {
      progress.accumulator.emplace(static_cast<ReductionKind>(step.number),
                                   step.operation.operand_type);
    }
    for (const SavedIndices saved(indices_); progress.done < needed; ++progress.done) {
      environment_.spend(std::ssize(steps_));
      set_indices(step.bound, backward ? count - 1 - progress.done : progress.done);
      is_custom ? advance_custom_reduce(step, progress) : advance_reduction(step, progress);
      if (scans) record(step, progress);
    }
    if (!scans) record(step, progress);
  }
  const std::size_t width = is_custom ? progress.state.size() : 1;
  const auto results = std::span(progress.results).subspan(scans ? (needed - 1) * width : 0, width);
  std::uint64_t identity = joint_identity(step.operation.site, needed);
  for (const std::int64_t index : key) identity = joint_identity(identity, index);
  for (Value& result : results) {
    identity = joint_identity(identity, 0);
    if (result.identity == 0 && !environment_.fast_math) result.identity = identity;
  }
  return results;
}

void Evaluator::advance_reduction(const Step& step, Progress& progress) {
  const Value element = evaluate(step.operands[0]);
  progress.accumulator->add(element);
}

void Evaluator::advance_custom_reduce(const Step& step, Progress& progress) {
  // Only this can throw, so a custom reduction that is abandoned is left between two elements.
  Tuple element = evaluate_tuple(step.operands[1]);
  std::vector<Progress::Subtree>& subtrees = progress.subtrees;
  if (subtrees.empty() && step.is_associative) subtrees.push_back({{}, progress.state});
  progress.state = combine(step, progress.state, element);
  if (!step.is_associative) return;

  // As in counting in binary, two subtrees of one size become one.
  for (int carries = std::countr_one(static_cast<std::uint64_t>(progress.done)); carries > 0;
       --carries) {
    element = combine(step, subtrees.back().own, element);
    subtrees.pop_back();
  }
  Tuple prefix = combine(step, subtrees.back().prefix, element);
  subtrees.push_back({std::move(element), std::move(prefix)});
}

void Evaluator::record(const Step& step, Progress& progress) const {
  if (progress.accumulator) return progress.results.push_back(progress.accumulator->result());
  const std::vector<int>& components = steps_[step.operands[1]].operands;
  for (std::size_t n = 0; n < components.size(); ++n) {
    Value value = progress.state[n];
    if (!progress.subtrees.empty()) {
      value = hull(value, progress.subtrees.back().prefix[n], steps_[components[n]].operation.type);
      value.error *= 4;  // for the orders that were not tried
    }
    progress.results.push_back(value);
  }
}

Evaluator::Tuple Evaluator::evaluate_tuple(int tuple) {
  Tuple values;
  for (const int component : steps_[tuple].operands) values.push_back(evaluate(component));
  return values;
}

Evaluator::Tuple Evaluator::combine(const Step& reduction, const Tuple& earlier,
                                    const Tuple& later) {
  may_regroup_ = reduction.is_associative;
  state_ = earlier;
  state_.insert(state_.end(), later.begin(), later.end());
  ++indices_[kCombinerCalls];
  return evaluate_tuple(reduction.operands[3]);
}

}  // namespace kiln::ir
