#include "codegen/llvm/evaluator.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "codegen/llvm/instructions.h"
#include "codegen/llvm/lane_order.h"
#include "codegen/llvm/philox.h"
#include "codegen/llvm/vector_math.h"
#include "ir/algebra/build.h"
#include "ir/philox.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::cpu {

using ir::Op;

void Evaluator::prepare(std::span<const tile::Statement> statements, Value worker) {
  const tile::Module& module = frame_.module();
  const std::vector<int> buffers = tile::buffers_in(statements);
  std::vector<Expr> roots = tile::expressions_in(statements);
  for (const int buffer : buffers)
    roots.insert(roots.end(), module.buffers[buffer].strides.begin(),
                 module.buffers[buffer].strides.end());
  tile::for_each_statement(statements, [&](const tile::Statement& statement) {
    const auto* compute = std::get_if<tile::Compute>(&statement);
    for (std::size_t n = 0; compute != nullptr && n < compute->reduction.components.size(); ++n)
      roots.push_back(compute->reduction.components[n].merge);
  });
  ir::for_each_node(roots, [&](const Expr& node) {
    if (node->op == Op::size || node->op == Op::stride) (*this)(node);
  });

  for (const int number : buffers) {
    const tile::Buffer& buffer = module.buffers[number];
    if (!buffer.is_own()) {
      buffers_[number] = buffer.space == tile::Space::fault_flag ? frame_.fault_flag()
                                                                 : frame_.argument(buffer.argument);
      continue;
    }
    if (buffer.space == tile::Space::constant) {
      buffers_[number] = frame_.constant(buffer.argument);
      continue;
    }
    Value offset = (*this)(buffer.offset);
    if (buffer.space == tile::Space::local)
      offset = offset + (*this)(module.shared_bytes) + worker * (*this)(module.local_bytes);
    buffers_[number] = builder_.offset(frame_.workspace(), offset, u8);
  }
}

void Evaluator::scoped(const std::function<void()>& body) {
  scopes_.emplace_back();
  body();
  scopes_.pop_back();
}

void Evaluator::in_loop(int counter, Value value, const std::function<void()>& body) {
  const int outer = std::exchange(counter_, counter);
  scoped([&] {
    bind(ir::index(counter), value);
    body();
  });
  counter_ = outer;
}

void Evaluator::use_lanes(int lane, int lanes) {
  lane_ = lane;
  lanes_ = lanes;
}

bool Evaluator::varies(const Expr& expr) const {
  return uses(expr, lane_) || contains(expr, Op::accumulator);
}

const Value* Evaluator::find(const Expr& expr) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto known = scope->find(expr); known != scope->end()) return &known->second;
  }
  return nullptr;
}

Value Evaluator::operator()(const Expr& expr) {
  if (const Value* known = find(expr)) return *known;
  const Value value = evaluate(expr);
  bind(expr, value);
  return value;
}

void Evaluator::hoist(std::span<const Expr> roots, int counter, const std::set<int>& written) {
  std::unordered_set<Expr> changing;
  ir::for_each_node(roots, [&](const Expr& node) {
    const bool changes =
        uses(node, counter) || node->op == Op::accumulator ||
        (node->op == Op::load && written.contains(static_cast<int>(node->value))) ||
        std::ranges::any_of(node->operands,
                            [&](const Expr& operand) { return changing.contains(operand); });
    if (changes) changing.insert(node);
    // LLVM hoists the arithmetic, but cannot know that no store reaches these.
    if (!changes && (node->op == Op::load || node->op == Op::require)) (*this)(node);
  });
}

Evaluator::Split Evaluator::split(const Expr& expr) const {
  ir::Affine varying;
  for (const auto& [atom, factor] : ir::Affine(expr).terms) {
    if (varies(atom)) varying.add(atom, factor);
  }
  Split parts{expr - varying.expr(), varying.expr()};
  if (!is_data_free(parts.varying)) return parts;
  for (int lane = 0; lane < lanes_; ++lane) {
    const auto offset = as_integer(substitute(parts.varying, lane_, ir::integer(lane)));
    if (!offset || std::abs(static_cast<double>(*offset)) > 0x1p28)
      return {parts.uniform, parts.varying};
    parts.pattern.push_back(*offset);
  }
  return parts;
}

Value Evaluator::evaluate(const Expr& expr) {
  switch (expr->op) {
    case Op::constant:
      return is_float(expr->type) ? builder_.real(*as_real(expr), expr->type)
                                  : builder_.integer(expr->value, expr->type);
    case Op::size:
    case Op::stride: return frame_.load(expr);
    case Op::index: {
      expect(expr->value == lane_, "an index has no value");
      std::vector<std::int64_t> lanes(lanes_);
      std::iota(lanes.begin(), lanes.end(), 0);
      return builder_.integers(lanes, i64);
    }
    case Op::load: return load(expr);
    case Op::require: return require(expr);
    case Op::pack_lanes: return packed_lanes(expr);
    case Op::dot: return dot_onto(builder_.integer(0, i32), expr);
    default: break;
  }
  expect(is_elementwise(expr->op), "an expression cannot be evaluated");
  if (expr->op == Op::add && expr[1]->op == Op::dot) return dot_onto((*this)(expr[0]), expr[1]);
  Value special;
  if (is_float(expr->type) && (expr->op == Op::add || expr->op == Op::sub))
    special = offset_exponential(expr);
  if (expr[0]->type == i64 && varies(expr) && lanes_ > 1) {
    if (is_comparison(expr->op)) special = compare_narrow(expr);
    if (expr->op == Op::cast) special = convert_narrow(expr);
  }
  if (expr->op == Op::random_bits) special = consecutive_random_bits(expr);
  if (special) return special;
  std::vector<Value> operands;
  operands.reserve(expr->operands.size());
  for (const Expr& operand : expr->operands) operands.push_back((*this)(operand));
  const auto operation = [&](std::span<const Value> values) {
    if (expr->op == Op::fma && expr->value == ir::kFusedIfFast)
      return multiply_add(values[0], values[1], values[2]);
    if ((expr->op == Op::exp || expr->op == Op::exp2) && expr->value == ir::kSoftmaxWeight)
      return softmax_weight(values[0], expr->op == Op::exp);
    return apply(expr->op, expr->type, values);
  };
  return expr->type == expr[0]->type ? before_any_swap(operands, operation) : operation(operands);
}

Value Evaluator::offset_exponential(const Expr& expr) {
  const int side = as_real(expr[0]) ? 1 : 0;
  const Expr& power = expr[side];
  const auto addend = as_real(expr[1 - side]);
  if (!addend || (power->op != Op::exp && power->op != Op::exp2) || find(power) != nullptr)
    return {};
  std::array<Value, 2> operands;
  operands[side] = exp_beside(*addend, (*this)(power[0]), power->op == Op::exp);
  operands[1 - side] = (*this)(expr[1 - side]);
  return apply(expr->op, expr->type, operands);
}

Value Evaluator::dot_onto(Value sum, const Expr& expr) {
  const Value first = (*this)(expr[0]);
  return dot(first, (*this)(expr[1]), static_cast<int>(expr->value), sum);
}

Value Evaluator::consecutive_random_bits(const Expr& expr) {
  if (!fills_philox_blocks(expr->type, lanes_) || varies(expr[0]) || varies(expr[2]) ||
      slope(expr[1], lane_) != ir::integer(1))
    return {};
  const Expr first = expr[1] - ir::index(lane_);
  if (varies(first)) return {};
  const Value seed = (*this)(expr[0]);
  const Value counter = (*this)(first);
  const ir::Affine sum(first);
  const auto is_whole = [&](std::int64_t n) { return n % ir::numbers_in_block(expr->type) == 0; };
  const bool is_aligned =
      is_whole(sum.constant) && std::ranges::all_of(sum.terms, is_whole, &ir::Affine::Term::factor);
  return random_bits_from(expr->type, lanes_, seed, counter, (*this)(expr[2]), is_aligned);
}

// Lanes of i64 take twice the registers, and have few instructions before AVX-512. Lanes differ by
// little, so a distance that is large on one of them can be clamped on all.
Value Evaluator::compare_narrow(const Expr& expr) {
  if (!is_exact(expr[0]) || !is_exact(expr[1])) return {};
  if (fits_i32(expr[0]) && fits_i32(expr[1]))
    return apply(expr->op, boolean, std::vector{low_bits(expr[0]), low_bits(expr[1])});
  const Split gap = split(expr[0] - expr[1]);
  const auto [low, high] = gap.pattern.empty() ? rough_range(gap.varying) : ir::RoughRange{0, 0};
  if (low < -0x1p28 || high > 0x1p28) return {};
  const Expr limit = ir::integer(std::int64_t{1} << 30);
  const Value distance = (*this)(cast(i32, max(min(gap.uniform * -1, limit), limit * -1)));
  return apply(expr->op, boolean, std::vector{low_bits(gap.varying), distance});
}

Value Evaluator::convert_narrow(const Expr& expr) {
  const bool truncates = !is_float(expr->type) && expr->type != boolean && expr->type != u64;
  if (truncates || fits_i32(expr[0])) return cast(expr->type, low_bits(expr[0]));
  // Indices are exact in f64, which makes this one rounding.
  const Split parts = split(expr[0]);
  const auto [low, high] = rough_range(parts.uniform);
  if (!is_float(expr->type) || parts.pattern.empty() || low < -0x1p52 || high > 0x1p52) return {};
  return cast(expr->type, cast(f64, (*this)(parts.uniform)) + cast(f64, low_bits(parts.varying)));
}

bool Evaluator::fits_i32(const Expr& expr) const {
  if (rough_range(expr).fits(i32)) return true;
  return facts_ != nullptr && is_data_free(expr) &&
         facts_->proves(both(less_equal(ir::integer(lowest_integer(i32)), expr),
                             less_equal(expr, ir::integer(highest_integer(i32)))));
}

Value Evaluator::low_bits(const Expr& expr) {
  const Split parts = split(expr);
  Value sum = cast(i32, (*this)(parts.uniform));
  if (!varies(expr)) return sum;
  if (!parts.pattern.empty()) return sum + builder_.integers(parts.pattern, i32);
  for (const auto& [atom, factor] : ir::Affine(parts.varying).terms) {
    const bool widened = atom->op == Op::cast && !is_float(atom[0]->type);
    sum = sum + cast(i32, (*this)(widened ? atom[0] : atom)) *
                    builder_.integer(static_cast<std::int32_t>(factor), i32);
  }
  return sum;
}

Value Evaluator::require(const Expr& expr) {
  const Value holds = (*this)(expr[0]);
  const Value fails = (*this)(expr[1]) & !holds;
  builder_.rarely(fails.lanes == 1 ? fails : builder_.any(fails),
                  [&] { frame_.report_fault(expr->value); });
  return holds;
}

}  // namespace kiln::cpu
