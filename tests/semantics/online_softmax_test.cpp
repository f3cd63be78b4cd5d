// An online softmax that is split into parts, or whose scores have a constant scale.
#include <gmock/gmock.h>
#include <kiln/kiln.h>

#include <cmath>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;

Program weighted_mean(const std::string& score, const std::string& outputs = "O") {
  return parse(
      "size M, N\ninput X: f32[M, N]\ninput V: f32[N]\nindex i < M, j < N\nS(i, j) = " + score +
      "\ntop(i) = max_over(j, S(i, j))\nE(i, j) = exp(S(i, j) - top(i))\n"
      "total(i) = sum(j, E(i, j))\nO(i) = sum(j, E(i, j) / total(i) * V(j))\noutput " +
      outputs);
}

TEST(OnlineSoftmax, PartsMergeWhateverTheirMaximaAre) {
  const Program program = weighted_mean("X(i, j)");
  const double none = -HUGE_VAL;
  const Array x =
      array_of(f32, {4, 6}, {0,    0,    200,  200,  -200, -200,  // One part outweighs the others.
                             none, none, none, 1,    none, 1,     // One has nothing.
                             none, none, none, none, none, none,  // None has anything.
                             0,    0,    0,    0,    0,    std::nan("")});
  const Array v = array_of(f32, {6}, {1, 2, 3, 4, 5, 6});
  for (const std::string parts : {"3", "2", "9"}) {
    const Schedule schedule =
        parse_schedule("top.fuse_into(O, at=j)\nO.block(j, 2).split(j, " + parts + ")");
    const Kernel kernel = kernel_for(program, {.schedule = schedule});
    EXPECT_THAT(to_string(kernel.schedule()), HasSubstr("total.fuse_into(O, at=j)"));
    EXPECT_THAT(numbers_in(call(kernel, program, {x, v})[0]),
                ElementsAre(3.5, 5, IsNan(), IsNan()));
  }
}

TEST(OnlineSoftmax, AScaleLeavesTheGreatestWeightAtOne) {
  const Array x = array_of(f32, {2, 3}, {3e38, -3e38, 3e38, 0, 3 * std::log(3.0), -1e30});
  const Array v = array_of(f32, {3}, {2, 6, 4});
  for (const std::string score : {"X(i, j) / 3", "where(j >= 0, X(i, j) * (1.0 / 3), -inf)"}) {
    const Program program = weighted_mean(score);
    EXPECT_THAT(numbers_in(call(kernel_for(program), program, {x, v})[0]),
                ElementsAre(3, DoubleNear(5, 1e-5)));
  }
}

TEST(OnlineSoftmax, ScoresThatAreSeenKeepTheirScale) {
  const Array x = array_of(f32, {1, 2}, {8, 8});
  const Array v = array_of(f32, {2}, {2, 6});
  for (const std::string seen : {"top", "S"}) {
    const Program program = weighted_mean("X(i, j) / 4", "O, " + seen);
    const std::vector<Array> results = call(kernel_for(program), program, {x, v});
    EXPECT_THAT(numbers_in(results[0]), ElementsAre(4));
    EXPECT_THAT(numbers_in(results[1]), ::testing::Each(2));
  }
}

TEST(OnlineSoftmax, AScaleStaysOutOfAnotherSoftmaxThatTestsItsMaximum) {
  const Program program = parse(R"(size M, N
input A: f32[M, N], B: f32[M, N]
index i < M, j < N
top(i) = max_over(j, A(i, j) * 0.5)
Y(i) = sum(j, exp(A(i, j) * 0.5 - top(i)))
let s = where(top(i) == -inf, 0, B(i, j))
other(i) = max_over(j, s)
Z(i) = sum(j, exp(s - other(i)))
output Y, Z)");
  const std::vector<Array> results =
      call(kernel_for(program), program,
           {array_of(f32, {1, 2}, {0, -400}), array_of(f32, {1, 2}, {7, 7})});
  EXPECT_THAT(numbers_in(results[0]), ElementsAre(1));
  EXPECT_THAT(numbers_in(results[1]), ElementsAre(2));
}

}  // namespace
}  // namespace kiln::testing
