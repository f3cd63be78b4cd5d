// Kernels that are scheduled for sizes far larger than those of their call.
#include <gmock/gmock.h>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

TEST(RunTimeSizes, TheWorkspaceIsSizedForTheCall) {
  const Tensor x = input("X", f32, {Size("A"), Size("B"), Size("C"), 18});
  const Tensor w = input("W", f32, {18, Size("D")});
  const Program program({x, w}, {matmul(relu(x), w)});
  const Kernel kernel = kernel_for(program);
  const Array a = fractions(f32, {4, 4, 4, 18});
  const Array b = fractions(f32, {18, 4});
  EXPECT_LT(kernel.workspace_bytes({a, b}), 100000);
  EXPECT_EQ(mismatch(kernel, program, {a, b}, std::vector<std::int64_t>(4, 4)), "");
}

// A long expression is computed on 64 lanes at once, and a large result is written past the cache.
TEST(RunTimeSizes, TheWidestVectorsCanBeWrittenPastTheCache) {
  const Program program = program_from(
      "size N; input x: f32[N]; index i < N; y(i) = cast(i64, 100 * sin(x(i)) + 0.5); output y");
  const Kernel kernel =
      kernel_for(program, {.schedule = parse_schedule("y.tile(i, 64).write_past_cache()")});
  EXPECT_EQ(mismatch(kernel, program, {fractions(f32, {200})}, std::vector<std::int64_t>{200}), "");
}

// Such a position has no index in it, and yet no typical value.
TEST(RunTimeSizes, APositionMayChooseBySizes) {
  const Program program = program_from(
      "size N; input x: f32[N]; index i < N; let c = where(N > 2, 2, 0 * N);"
      "y(i) = x(c) + x(i / c) + x(i * c % N); output y");
  EXPECT_EQ(
      mismatch(kernel_for(program), program, {fractions(f32, {9})}, std::vector<std::int64_t>{9}),
      "");
}

TEST(RunTimeSizes, TheGradientOfAPoolOverAConcatenationCompiles) {
  const Size a("A");
  const Size c("C");
  const Tensor x = input("X", f32, {a, 3, 3});
  const Tensor w = input("W", f32, {3, c});
  const Tensor z = input("Z", f32, {a, a, c});
  const Tensor joined = reshape(concat({matmul(x, w), z}, {.axis = 1}), {1, a, a + 3, c});
  const Program program = grad(Program({x, w, z}, {max_pool2d(joined, 3)}));
  EXPECT_EQ(mismatch(kernel_for(program), program,
                     {fractions(f32, {4, 3, 3}), fractions(f32, {3, 6}), fractions(f32, {4, 4, 6}),
                      fractions(f32, {1, 1, 2, 6})},
                     std::vector<std::int64_t>{4, 6}),
            "");
}

}  // namespace
}  // namespace kiln::testing
