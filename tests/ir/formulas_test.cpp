// The steps that check a call's sizes, against the IR's own arithmetic.
#include "ir/formulas.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/scalar.h"

namespace kiln::ir {
namespace {

TEST(Formulas, HaveEveryIntegerOperationWithTheMeaningOfTheIr) {
  const std::vector<std::int64_t> values = {
      INT64_MIN, -(INT64_C(1) << 40), -7, -1, 0, 1, 2, 63, 64, INT64_C(1) << 40, INT64_MAX};
  for (const Op op : kAllOps) {
    // No extent may have a popcount.
    if (!is_integer_arithmetic(op) || op == Op::popcount) continue;
    for (const std::int64_t a : values) {
      for (const std::int64_t b : values) {
        ASSERT_EQ(kiln_step_value(operation_of(op), a, b, true), integer_arithmetic(op, i64, a, b))
            << name_of(op) << " of " << a << " and " << b;
      }
    }
  }
}

TEST(Formulas, KeepAnOverflowUnlessItIsScaledByZero) {
  const std::int64_t huge = kiln_step_value(KILN_MUL, KILN_MAX_EXTENT, KILN_MAX_EXTENT, false);
  EXPECT_EQ(huge, KILN_OVERFLOW);
  EXPECT_EQ(kiln_step_value(KILN_MAX, huge, 5, false), KILN_OVERFLOW);
  EXPECT_EQ(kiln_step_value(KILN_MUL, huge, 0, false), KILN_OVERFLOW);
  EXPECT_EQ(kiln_step_value(KILN_SCALE, huge, 0, false), 0);
}

TEST(Formulas, FoldConstantSizesAndShareEqualSteps) {
  const std::vector<std::optional<std::int64_t>> fixed = {std::nullopt, 3};
  Formulas formulas(fixed);
  EXPECT_EQ(formulas.of(make(Op::mul, i64, {size(1), size(1)})), Formula::of(9));

  // Enough steps to make the hash table grow.
  for (int round = 0; round < 2; ++round) {
    for (int n = 1; n <= 100; ++n) formulas.step(make(Op::add, i64, {size(0), integer(n)}));
    EXPECT_EQ(formulas.steps().size(), 201);
  }
}

}  // namespace
}  // namespace kiln::ir
