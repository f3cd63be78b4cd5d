// Convolutions on small images, and depthwise ones, with filters as [out, in, height, width].
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kPadded =
    "input X: f32[B, H, W, C];"
    "index n < B, y < (H - 1) / {0} + 1, x < (W - 1) / {0} + 1, c < C, r < {1}, s < {1};"
    "index v < H + {1} - 1, u < W + {1} - 1;"
    "P(n, v, u, c) = where(v >= {2} && v < H + {2} && u >= {2} && u < W + {2},"
    "                      X(n, v - {2}, u - {2}, c), 0);";

std::string padded(int stride, int side) {
  return fmt::format(fmt::runtime(kPadded), stride, side, side / 2);
}

Program dense(int stride = 1, int side = 3) {
  return program_from("size B = 1, H = 7, W = 7, C = 64, F = 24;" + padded(stride, side) +
                      fmt::format("input const K: f32[F, C, {1}, {1}]; index f < F;"
                                  "Y(n, y, x, f) = relu(sum({{c, r, s}},"
                                  "  P(n, {0} * y + r, {0} * x + s, c) * K(f, c, r, s))); output Y",
                                  stride, side));
}

Program depthwise() {
  return program_from("size B = 1, H = 14, W = 14, C = 96;" + padded(1, 3) +
                      "input const K: f32[C, 3, 3];"
                      "Y(n, y, x, c) = sum({r, s}, P(n, y + r, x + s, c) * K(c, r, s)); output Y");
}

TEST(Convolution, SkipsThePaddingOfASmallImageOnly) {
  EXPECT_THAT(Lowered(dense()).text(), HasSubstr("trimmed to"));
  EXPECT_THAT(Lowered(dense(), "", {{"H", 56}, {"W", 56}}).text(), Not(HasSubstr("trimmed to")));
}

TEST(Convolution, ReadsALargeFilterOnce) {
  const Lowered lowered(dense(), "", {{"C", 512}, {"F", 512}});
  const tile::Compute& product = lowered.compute("Y");
  for (const int axis : {1, 2}) EXPECT_EQ(as_integer(product.axes[axis].range.end), 7);
  EXPECT_FALSE(product.prefetches.empty());
}

TEST(Convolution, IsRightWhereTilesRunAcrossLinesAndImages) {
  struct Case {
    int batch, height, width, stride, side;
    const char* verbs;
  };
  for (const auto& [batch, height, width, stride, side, verbs] : std::vector<Case>{
           {1, 7, 7, 1, 3, "tile(x, 5)"},
           {3, 3, 3, 1, 3, "tile(x, 4).block(r, 1)"},
           {2, 5, 8, 1, 3, "tile(x, 4).block(r, 2).block(s, 1)"},
           {1, 9, 7, 1, 3, "tile(x, 6).block(y, 4)"},
           {1, 6, 8, 1, 3, "tile(x, 3).block(y, 3).block(x, 4)"},
           {2, 7, 2, 1, 3, "tile(y, 3).tile(x, 1)"},
           {1, 4, 5, 1, 3, "tile(y, 3).tile(x, 2).order(f, x, y)"},
           {1, 9, 10, 2, 3, "tile(x, 4).split(r, 2)"},
           {1, 3, 5, 1, 7, "tile(x, 6)"},
           {2, 3, 7, 2, 1, "tile(x, 5)"},
       }) {
    const Program program = dense(stride, side);
    const Kernel kernel = kernel_for(
        program, {.sizes = {{"B", batch}, {"H", height}, {"W", width}, {"C", 64}, {"F", 20}},
                  .schedule = parse_schedule(fmt::format(
                      "kiln schedule 1\nP.in_memory()\nY.vectorize(f).tile(f, 16).{}", verbs))});
    const Array x = small_integers(f32, {batch, height, width, 64});
    const Array k = small_integers(f32, {20, 64, side, side}, 1);
    EXPECT_EQ(
        mismatch(kernel, program, {x, k}, std::vector<std::int64_t>{batch, height, width, 64, 20}),
        "")
        << verbs;
  }
}

TEST(Convolution, PacksADepthwiseFilterWhenItIsBound) {
  const Program program = depthwise();
  const Lowered lowered(program);
  EXPECT_THAT(lowered.text(), HasSubstr("constant K.packed"));
  EXPECT_EQ(lowered.compute("Y").vector_axis, 3);
  const Array x = small_integers(f32, {2, 5, 9, 21}), k = small_integers(f32, {21, 3, 3}, 1);
  EXPECT_EQ(mismatch(kernel_for(program), program, {x, k}, std::vector<std::int64_t>{2, 5, 9, 21}),
            "");
}

}  // namespace
}  // namespace kiln::testing
