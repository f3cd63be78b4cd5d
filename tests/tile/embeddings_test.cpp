// Padding with no copy: see planner/embeddings.h.
#include <gmock/gmock.h>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// A product, its padded form and a window on that.
constexpr const char* kLayers =
    "size H = 30, W = 21, C = 24; input X: f32[H, W, 12], K: f32[12, C];"
    "index y < H, x < W, c < C, k < 12, v < H + 5, u < W + 2;"
    "A(y, x, c) = sum(k, X(y, x, k) * K(k, c));"
    "P(v, u, c) = where(v >= 4 && v < H + 4 && u >= 1 && u < W + 1, A(v - 4, u - 1, c), 3);"
    "Y(y, x, c) = P(y, x, c) * P(y + 5, x + 2, c) - P(y + 1, x + 1, c) + P(y + 4, x, c);";

constexpr const char* kInMemory = "A.in_memory()\nP.in_memory()";
constexpr const char* kFused = "Y.block(y, 2).block(x, 8)\nP.fuse_into(Y)\nA.fuse_into(Y)";

bool has_buffer(const Lowered& lowered, const std::string& name) {
  return std::ranges::count(lowered.module().buffers, name, &tile::Buffer::name) > 0;
}

// With constant sizes, and with sizes that the call gives.
void expect_right(const Program& program, const std::string& verbs) {
  const Schedule schedule = parse_schedule("kiln schedule 1\n" + verbs);
  const Array k = small_integers(f32, {12, 19}, 1);
  const Kernel general = kernel_for(program, {.schedule = schedule, .max_variants = 0});
  const Kernel fixed =
      kernel_for(program, {.sizes = {{"H", 9}, {"W", 11}, {"C", 19}}, .schedule = schedule});
  for (const auto& [kernel, height, width] :
       {std::tuple(&fixed, 9, 11), std::tuple(&general, 7, 17), std::tuple(&general, 1, 1)}) {
    const Array x = small_integers(f32, {height, width, 12});
    EXPECT_EQ(mismatch(*kernel, program, {x, k}, std::vector<std::int64_t>{height, width, 19}), "")
        << verbs;
  }
}

TEST(Embedding, ComputesTheSourceInsideItsPadding) {
  const Program program = program_from(std::string(kLayers) + "output Y");
  for (const char* verbs : {kInMemory, kFused}) {
    const Lowered lowered(program, verbs);
    EXPECT_FALSE(has_buffer(lowered, "A")) << lowered.text();
    EXPECT_THAT(lowered.text(), Not(HasSubstr("= A("))) << verbs;
    expect_right(program, verbs);
  }
}

TEST(Embedding, IsTheDefault) {
  const Lowered lowered(program_from(std::string(kLayers) + "output Y"), "",
                        {{"H", 56}, {"W", 56}, {"C", 96}});
  EXPECT_TRUE(has_buffer(lowered, "P"));
  EXPECT_FALSE(has_buffer(lowered, "A")) << lowered.text();
}

TEST(Embedding, ServesOtherReadersInMemoryOnly) {
  const Program program =
      program_from(std::string(kLayers) + "Z(y, x, c) = Y(y, x, c) + A(H - 1 - y, x, c); output Z");
  EXPECT_FALSE(has_buffer(Lowered(program, kInMemory), "A"));
  expect_right(program, kInMemory);

  const char* fused = "Z.block(y, 2)\nP.fuse_into(Z)\nA.fuse_into(Z)";
  EXPECT_TRUE(has_buffer(Lowered(program, fused), "A"));
  expect_right(program, fused);
}

TEST(Embedding, LeavesASourceThatIsCroppedOrMasked) {
  for (const auto& [from, to] :
       {std::pair("A(v - 4, u - 1, c)", "A(v - 4, W - u, c)"), std::pair("u >= 1 &&", "u >= 2 &&"),
        std::pair("u < W + 1, A(v - 4, u - 1, c)", "u < W - 1, A(v - 4, u + 1, c)")}) {
    const Program program = program_from(replaced(kLayers, from, to) + "output Y");
    EXPECT_TRUE(has_buffer(Lowered(program, kInMemory), "A")) << to;
    expect_right(program, kInMemory);
  }
}

TEST(Embedding, ComputesNoSourceInABlockThatNeedsNoPadding) {
  const Program program = program_from(
      "size N = 64; input X: f32[1, N]; index u < 1, j < N, p < N + 2, b < 4;"
      "E(j) = X(0, j) + 1; S(u, j) = X(u, j) * 2;"
      "P(u, p) = where(p >= 1 && p <= N, S(0, p - 1), 0);"
      "Y(b, j) = E(j) + where(b < 1, P(b, j) + P(b, j + 2), 0); output Y");
  const Schedule schedule = parse_schedule(
      "kiln schedule 1\nY.block(b, 1).serial()\nE.in_memory()\nP.fuse_into(Y)\nS.fuse_into(Y)");
  const Array x = small_integers(f32, {1, 64});
  EXPECT_EQ(mismatch(kernel_for(program, {.sizes = {{"N", 64}}, .schedule = schedule}), program,
                     {x}, std::vector<std::int64_t>{64}),
            "");
}

TEST(Embedding, KeepsTheSourceOutOfWhatAScatterUpdates) {
  const Program program = program_from(std::string(kLayers) +
                                       "S = scatter(P, {4, 1, c}, 7);"
                                       "Z(y, x, c) = S(y + 4, x + 1, c) - A(y, x, c); output Z");
  expect_right(program, "");
}

}  // namespace
}  // namespace kiln::testing
