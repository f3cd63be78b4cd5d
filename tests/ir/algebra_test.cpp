// The rules of index arithmetic, tried on random expressions and values.
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "ir/algebra/interval.h"
#include "ir/algebra/simplify.h"

namespace kiln::ir {
namespace {

constexpr int kIndices = 3;

// Plain evaluation, with none of the code under test.
std::int64_t value_of(const Expr& expr, const std::vector<std::int64_t>& point, std::int64_t size) {
  if (expr->op == Op::constant) return expr->value;
  if (expr->op == Op::size) return size;
  if (expr->op == Op::index) return point[expr->value];
  const auto operand = [&](int n) { return value_of(expr[n], point, size); };
  if (expr->op == Op::where) return operand(operand(0) != 0 ? 1 : 2);
  const std::int64_t a = operand(0);
  const std::int64_t b = operand(1);
  const std::int64_t remainder = b == 0 ? 0 : (a % b + b) % b;
  switch (expr->op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return b == 0 ? 0 : (a - remainder) / b;
    case Op::mod: return remainder;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::less: return a < b ? 1 : 0;
    default: return a == b ? 1 : 0;
  }
}

Expr random_expr(std::mt19937& random, int depth) {
  const auto constant = [&] {
    return integer(std::array{-3, -1, 0, 1, 2, 3, 4, 6, 8, 16}[random() % 10]);
  };
  if (depth == 0)
    return random() % 4 == 0   ? constant()
           : random() % 6 == 0 ? size(0)
                               : index(static_cast<int>(random() % kIndices));
  const Expr a = random_expr(random, depth - 1);
  const Expr b = random_expr(random, static_cast<int>(random() % depth));
  const Op op = std::array{Op::add, Op::add, Op::sub, Op::mul,  Op::div,
                           Op::mod, Op::min, Op::max, Op::less, Op::equal}[random() % 10];
  if (op == Op::less || op == Op::equal)
    return make(Op::where, i64, {make(op, boolean, {a, b}), a, constant()});
  const bool scales = op == Op::mul || op == Op::div || op == Op::mod;
  return make(op, i64, {a, scales && random() % 4 != 0 ? constant() : b});
}

Expr normalised(const Expr& expr) {
  std::vector<Expr> operands;
  for (const Expr& operand : expr->operands) operands.push_back(normalised(operand));
  return build(expr->op, expr->type, operands, expr->value);
}

TEST(Algebra, RulesBoundsAndIntervalsHoldAtRandomPoints) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 4000; ++trial) {
    const Expr written = random_expr(random, 1 + trial % 4);
    const std::vector<Range> box = {
        {integer(0), size(0)}, {integer(2), integer(9)}, {integer(0), integer(4)}};
    Facts facts;
    for (int n = 0; n < kIndices; ++n) facts.assume(n, box[n]);
    const Expr simple = simplify(normalised(written), facts);
    const auto lower = facts.lower(simple);
    const auto upper = facts.upper(simple);
    const auto [low, high] = interval_of(simple, box);

    for (int sample = 0; sample < 12; ++sample) {
      const auto below = [&](std::int64_t count) {
        return static_cast<std::int64_t>(random() % count);
      };
      const std::int64_t extent = 1 + below(20);
      const std::vector<std::int64_t> point = {below(extent), 2 + below(7), below(4)};
      const std::int64_t value = value_of(written, point, extent);
      ASSERT_EQ(value_of(simple, point, extent), value) << "trial " << trial;
      ASSERT_TRUE(lower.value_or(value) <= value && value <= upper.value_or(value))
          << "trial " << trial;
      ASSERT_TRUE(!low || value_of(low, {}, extent) <= value) << "trial " << trial;
      ASSERT_TRUE(!high || value <= value_of(high, {}, extent)) << "trial " << trial;
    }
  }
}

TEST(Algebra, ProvesWhatBlockedLoopsNeed) {
  const Expr block = index(0);
  const Expr lane = index(1);
  Facts facts;
  facts.assume(0, {integer(0), ceil_div(size(0), 48)});
  facts.assume(1, {integer(0), integer(8)});
  EXPECT_EQ(facts.upper(min(block * 48 + 48, size(0)) - block * 48), 48);
  EXPECT_TRUE(facts.proves(less(block * 48, size(0))));
  EXPECT_FALSE(facts.proves(less(block * 48 + lane, size(0))));
  EXPECT_EQ(simplify((block * 48 + lane + 8) % 16, facts), lane + 8);
  EXPECT_EQ(simplify((block * 8 + lane) / 32, facts), block / 4);
  EXPECT_EQ(block / 7 * 7 + block % 7, block);
}

TEST(Algebra, LeavesAloneWhatMayWrap) {
  const Expr loaded = make(Op::read, i64, {}, 0);
  EXPECT_FALSE(Facts().proves(less(loaded, loaded + 1)));
  EXPECT_EQ(simplify(loaded * 4 / 4)->op, Op::div);
  EXPECT_EQ(simplify(index(0) * 6364136223846793002 % 3)->op, Op::mod);
}

}  // namespace
}  // namespace kiln::ir
