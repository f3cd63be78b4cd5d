#include "ir/formulas.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "ir/bottom_up.h"
#include "ir/program.h"
#include "support/fail.h"

namespace kiln::ir {
namespace {

static_assert(kMaxExtent == KILN_MAX_EXTENT);

// In the order of KilnOperation.
constexpr std::array kOperations = {
    Op::constant,    Op::size,    Op::neg,    Op::abs,     Op::add,    Op::sub,
    Op::mul,         Op::div,     Op::mod,    Op::min,     Op::max,    Op::shift_left,
    Op::shift_right, Op::bit_and, Op::bit_or, Op::bit_xor, Op::bit_not};
static_assert(kOperations.size() == KILN_SCALE);

bool is_formula_op(Op op) { return std::ranges::count(kOperations, op) != 0; }

}  // namespace

bool is_size_arithmetic(const Expr& expr) {
  static const OpSet allowed = OpSet::where(is_formula_op);
  return expr->ops.is_subset_of(allowed);
}

bool is_index_arithmetic(const Expr& expr) {
  static const OpSet allowed =
      OpSet::where([](Op op) { return op == Op::index || is_formula_op(op); });
  return expr->ops.is_subset_of(allowed);
}

KilnOperation operation_of(Op op) {
  const auto found = std::ranges::find(kOperations, op);
  expect(found != kOperations.end(), "a formula of sizes is not integer arithmetic");
  return static_cast<KilnOperation>(found - kOperations.begin());
}

std::int64_t evaluate_size(const Expr& expr, std::span<const std::int64_t> sizes) {
  const auto of_leaf = [&](const Expr& leaf) {
    return leaf->op == Op::size ? sizes[leaf->value] : leaf->value;
  };
  return bottom_up(expr, of_leaf, [](const Expr& node, std::int64_t a, std::int64_t b) {
    std::int64_t result = 0;
    if (kiln_operate(operation_of(node->op), a, b, &result)) {
      fail(ErrorCode::argument, "the sizes are too large: {}({}, {}) in an extent overflows i64",
           name_of(node->op), a, b);
    }
    return result;
  });
}

Formula Formulas::of(const Expr& expr) {
  const auto of_leaf = [&](const Expr& leaf) {
    if (leaf->op == Op::constant) return Formula::of(leaf->value);
    expect(leaf->op == Op::size, "a formula of sizes has another kind of leaf");
    const std::optional<std::int64_t> value = fixed_.empty() ? std::nullopt : fixed_[leaf->value];
    return value ? Formula::of(*value) : Formula{Formula::Kind::size, leaf->value};
  };
  return bottom_up(expr, of_leaf, [&](const Expr& node, Formula a, Formula b) {
    return apply(operation_of(node->op), a, b);
  });
}

Formula Formulas::apply(KilnOperation operation, Formula a, Formula b, Overflow overflow) {
  const bool wraps = overflow == Overflow::wrap;
  if (a.is_constant() && b.is_constant())
    return Formula::of(kiln_step_value(operation, a.value, b.value, wraps));

  const Formula zero = Formula::of(0);
  const bool multiplies = operation == KILN_MUL || operation == KILN_SCALE;
  const Formula identity = Formula::of(multiplies ? 1 : 0);
  if ((multiplies || operation == KILN_ADD || operation == KILN_SUB) && b == identity) return a;
  if ((multiplies || operation == KILN_ADD) && a == identity) return b;
  if (operation == KILN_SCALE && (a == zero || b == zero)) return zero;
  if (operation == KILN_MIN || operation == KILN_MAX) {
    if (a == b) return a;
    // No size is negative.
    if (a.kind == Formula::Kind::size && b == zero) return operation == KILN_MAX ? a : zero;
  }
  return {Formula::Kind::step, find_or_add({operation, step(a), step(b), wraps ? 1 : 0})};
}

std::int64_t Formulas::step(Formula formula) {
  if (formula.kind == Formula::Kind::step) return formula.value;
  return find_or_add({formula.is_constant() ? KILN_CONSTANT : KILN_SIZE, formula.value, 0, 0});
}

std::int64_t Formulas::find_or_add(const KilnStep& step) {
  if (2 * steps_.size() >= slots_.size()) {
    slots_.assign(std::max<std::size_t>(4 * slots_.size(), 32), -1);
    steps_.reserve(slots_.size() / 2);
    for (std::int64_t number = 0; const KilnStep& known : steps_) slot_of(known) = number++;
  }
  std::int64_t& slot = slot_of(step);
  if (slot < 0) {
    slot = std::ssize(steps_);
    steps_.push_back(step);
  }
  return slot;
}

std::int64_t& Formulas::slot_of(const KilnStep& step) {
  std::uint64_t hash = static_cast<std::uint64_t>(step.operation) << 32;
  for (const std::uint64_t field : {step.a, step.b}) hash = (hash ^ field) * 0x9e3779b97f4a7c15;
  for (hash >>= 32;; ++hash) {
    std::int64_t& slot = slots_[hash & (slots_.size() - 1)];
    if (slot < 0) return slot;
    const KilnStep& known = steps_[slot];
    if (known.operation == step.operation && known.a == step.a && known.b == step.b &&
        known.wraps == step.wraps) {
      return slot;
    }
  }
}

}  // namespace kiln::ir
