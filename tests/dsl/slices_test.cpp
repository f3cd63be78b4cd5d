// Slices and joins of tensors whose sizes are known only at run time.

#include <gmock/gmock.h>
#include <kiln/operations.h>

#include <limits>
#include <numeric>

#include "dsl/ir_of.h"
#include "tests/common/thrown.h"
#include "tests/dsl/evaluate.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::int64_t kGreatest = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kLeast = std::numeric_limits<std::int64_t>::min();

class Slices : public ::testing::Test {
 protected:
  // Where x is 0, 1, 2...
  Numbers values(const Tensor& result, int length, SizeValues sizes = {}) {
    Numbers counted(length);
    std::iota(counted.begin(), counted.end(), 0);
    sizes["N"] = length;
    return Evaluation(Program({x}, {result}), {counted}, sizes).output();
  }
  static Tensor rolled(const Tensor& t, const Expr& by) {
    return concat({slice(t, {{by, {}}}), slice(t, {{{}, by}})});
  }

  const Size n{"N"};
  const Tensor x = input("x", i32, {n});
};

TEST_F(Slices, PartsAddUpToTheWhole) {
  EXPECT_THAT(values(x + rolled(x, 1), 4), ElementsAre(1, 3, 5, 3));
  EXPECT_THAT(values(x + rolled(x, 1), 1), ElementsAre(0));
  EXPECT_THAT(values(x + rolled(x, 1), 0), IsEmpty());
  EXPECT_THAT(values(x + rolled(x, -1), 4), ElementsAre(3, 1, 3, 5));
  EXPECT_THAT(values(x + rolled(x, 1000), 3), ElementsAre(0, 2, 4));
  EXPECT_THAT(values(x + rolled(x, n / 2), 5), ElementsAre(2, 4, 6, 3, 5));
  EXPECT_THAT(values(x + rolled(x, Size("K")), 3, {{"K", 2}}), ElementsAre(2, 1, 3));
  const Tensor thirds = concat({slice(x, {{3, {}}}), slice(x, {{1, 3}}), slice(x, {{{}, 1}})});
  EXPECT_THAT(values(x + thirds, 2), ElementsAre(1, 1));
  const Tensor inner = slice(x, {{1, -1}});
  EXPECT_THAT(values(inner + rolled(inner, 1), 5), ElementsAre(3, 5, 4));
}

TEST_F(Slices, RollsLeaveTheExtentAsItWas) {
  Tensor y = x;
  for (int roll = 0; roll < 14; ++roll) y = rolled(y, 1);
  const auto program = ir::ir_of(Program({x}, {y}));
  EXPECT_EQ(program->tensors.back().shape, program->tensors.front().shape);
  EXPECT_THAT(values(y, 5), ElementsAre(4, 0, 1, 2, 3));
}

TEST_F(Slices, LengthsThatDifferAtSomeSizeAreRefused) {
  for (const Tensor& other :
       {concat({slice(x, {{2, {}}}), slice(x, {{{}, 1}})}),
        concat({slice(x, {{1, -1}}), slice(x, {{{}, 1}}), slice(x, {{-1, {}}})}),
        slice(x, {{{}, 1000}})}) {
    EXPECT_THAT(thrown(ErrorCode::program, [&] { x + other; }), HasSubstr("does not broadcast"));
  }
}

TEST_F(Slices, BoundsAndStepsMayBeAnyInteger) {
  EXPECT_THAT(values(slice(x, {{1, kGreatest}}) + slice(x, {{kLeast, -1}}), 3), ElementsAre(1, 3));
  EXPECT_THAT(values(x + slice(x, {{kGreatest, kLeast, -1}}), 3), ElementsAre(2, 2, 2));
  EXPECT_THAT(values(slice(x, {{kGreatest, {}}}), 3), IsEmpty());
  EXPECT_THAT(values(slice(x, {{{}, kLeast}}), 3), IsEmpty());
  EXPECT_THAT(values(slice(x, {{kLeast, {}, -1}}), 3), IsEmpty());
  EXPECT_THAT(values(slice(x, {{1, {}, kGreatest}}), 3), ElementsAre(1));
  EXPECT_THAT(values(slice(x, {{.step = kLeast}}), 3), ElementsAre(2));
}

}  // namespace
}  // namespace kiln::testing
