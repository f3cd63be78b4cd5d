// Products with constant weights, quantised or not, that are used for one row or a few.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kRows = "size M = 1, K = 768, N = 768; input X: f32[M, K];";
constexpr const char* kProduct =
    "index i < M, j < N, k < K; W(k, j) = WEIGHT;"
    "Y(i, j) = sum(k, X(i, k) * W(k, j)); output Y";

Program product(const std::string& inputs, const std::string& weight) {
  return program_from(kRows + inputs + ";" + replaced(kProduct, "WEIGHT", weight));
}

Program floats() { return product("input const F: f32[K, N]", "F(k, j)"); }

Program bytes() {
  return product("input const Q: i8[K, N], const S: f32[N]", "(Q(k, j) - 1) * S(j)");
}

Program nibbles() {
  return product("input const Q: i8[(K + 1) / 2, N], const S: f32[(K + 31) / 32, N]",
                 "(((Q(k / 2, j) >> k % 2 * 4) & 15) - 8) * S(k / 32, j)");
}

TEST(Weights, ComeInFourUnbrokenStreamsOnEachThread) {
  for (const Program& program : {floats(), bytes(), nibbles()}) {
    const Lowered lowered(program);
    EXPECT_EQ(lowered.outline(), "parallel j.0 { Y }");
    EXPECT_THAT(lowered.text(), AllOf(HasSubstr("tile 64"), HasSubstr(".packed(j / 16, ")));
  }
}

TEST(Weights, AreScaledAfterTheSum) {
  EXPECT_THAT(Lowered(bytes()).text(), HasSubstr("Y(i, j) = acc0 * S(j)"));
  // Unscaled floats might overflow.
  EXPECT_THAT(Lowered(product("input F: f32[K, N], S: f32[N]", "F(k, j) * S(j)")).text(),
              Not(HasSubstr("acc0 * S(j)")));
}

TEST(Weights, LeaveAnEmptySumAtZeroWhateverTheirScale) {
  const Program program = bytes();
  const Array x(f32, {2, 0}), q(i8, {0, 2}), s = array_of(f32, {2}, {inf, std::nan("")});
  EXPECT_THAT(numbers_in(call(kernel_for(program), program, {x, q, s})[0]), Each(0));
}

TEST(Weights, StayAsSmallAsTheyCame) {
  EXPECT_THAT(Lowered(nibbles()).text(),
              AllOf(HasSubstr("constant Q.packed: i8[48, 384, 16]"), HasSubstr("unroll 2"),
                    HasSubstr("constant S.packed: f32[48, 24, 16]")));
  EXPECT_THAT(
      Lowered(nibbles(), "", {{"M", 256}}).text(),
      AllOf(HasSubstr("constant Q.packed: i8[48, 384, 16]"), HasSubstr("local Q.packed: f32")));
}

TEST(Weights, GiveTheRightAnswerAtAwkwardSizes) {
  for (const Program& program : {bytes(), nibbles()}) {
    const Kernel kernel = kernel_for(program);
    const bool is_grouped = program.inputs()[2].rank == 2;
    for (const auto& [m, k, n] : {std::array{1, 77, 203}, {3, 1, 17}, {1, 2100, 5}}) {
      const Array x = small_integers(f32, {m, k});
      const Array q = array_of(i8, {is_grouped ? (k + 1) / 2 : k, n},
                               [](std::int64_t at) { return at * 37 % 256 - 128.0; });
      const Array s = fractions(f32, is_grouped ? Dims{(k + 31) / 32, n} : Dims{n});
      EXPECT_EQ(mismatch(kernel, program, {x, q, s}, std::vector<std::int64_t>{m, k, n}), "");
    }
  }
}

}  // namespace
}  // namespace kiln::testing
