// Products of many constant weights with a few rows or more.
#include <gmock/gmock.h>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Program linear() {
  return program_from(
      "size M = 128, K = 576, N = 1536; input X: f32[M, K], const W: f32[N, K];"
      "index i < M, j < N, k < K; Y(i, j) = sum(k, X(i, k) * W(j, k)); output Y");
}

TEST(WeightBlocks, ReadEachPanelOnceAndPrefetchTheNext) {
  for (const Sizes& sizes : std::vector<Sizes>{
           {{"M", 7}}, {{"M", 128}}, {{"K", 1536}, {"N", 576}}, {{"K", 384}, {"N", 384}}}) {
    const Lowered lowered(linear(), "", sizes);
    EXPECT_EQ(lowered.outline(), "parallel j.0 { Y }");
    EXPECT_THAT(lowered.text(), HasSubstr("lines of W"));
  }
}

TEST(WeightBlocks, CutALongSumToPanelsThatCanBePrefetched) {
  const Lowered lowered(linear(), "", {{"M", 32}, {"K", 8192}});
  EXPECT_EQ(lowered.outline(), "parallel j.0 { for k.0 { Y } }");
  EXPECT_THAT(lowered.text(), HasSubstr("lines of W"));
}

TEST(WeightBlocks, LeaveOneRowToTheHardware) {
  EXPECT_THAT(Lowered(linear(), "", {{"M", 1}}).text(), Not(HasSubstr("prefetch")));
}

TEST(WeightBlocks, AreRightForEveryCountOfRowsUnderEveryTile) {
  const Program program = linear();
  const Array w = small_integers(f32, {40, 9}, 1);
  for (const int tile : {4, 5, 6, 7, 8}) {
    const Schedule schedule = parse_schedule("kiln schedule 1\nY.tile(i, " + std::to_string(tile) +
                                             ").tile(j, 8).vectorize(j)");
    const Kernel kernel = kernel_for(
        program, {.sizes = {{"K", 9}, {"N", 40}}, .schedule = schedule, .max_variants = 0});
    for (std::int64_t rows = 0; rows <= 3 * tile; ++rows) {
      const Array x = small_integers(f32, {rows, 9}, 2);
      EXPECT_EQ(mismatch(kernel, program, {x, w}, std::vector<std::int64_t>{rows, 9, 40}), "")
          << rows << " rows in tiles of " << tile;
    }
  }
}

TEST(WeightBlocks, JoinHeadsOnceAndNotInEachTerm) {
  const Lowered lowered(program_from(
      "input A: f32[9, 128, 64], const W: f32[576, 576]; index i < 128, j < 576, k < 576;"
      "Y(i, j) = sum(k, A(k / 64, i, k % 64) * W(k, j)); output Y"));
  EXPECT_EQ(lowered.passes(), 2);
  EXPECT_THAT(lowered.text(), AllOf(HasSubstr("acc0 + A.packed(i, k)"), HasSubstr("lines of W")));
}

}  // namespace
}  // namespace kiln::testing
