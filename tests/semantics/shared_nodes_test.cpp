// Expressions in which each line uses the one before it twice. A pass that followed every path
// through one would not end.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

// `@` stands for the line before, or in `rest` for the last.
Program nested(const std::string& first, const std::string& step, const std::string& rest) {
  constexpr int kLines = 36;
  std::string text = "size N = 50; input x: f32[N]; index i < N, k < N; let a0 = " + first + ";";
  for (int n = 1; n <= kLines; ++n)
    text += fmt::format("let a{} = {};", n, replaced(step, "@", fmt::format("a{}", n - 1)));
  return program_from(text + replaced(rest, "@", fmt::format("a{}", kLines)) + "; output y");
}

TEST(SharedNodes, CostTimeOnlyOnce) {
  for (const Program& program : {
           nested("i", "min(@ + 1, N - 1) / 2 + max(@, 3) / 3", "y(i) = x(@)"),
           nested("i", "(@ * N + 1) * N + @ * (N + 1) * N", "y(i) = x(@ % N)"),
           nested("i > 0", "(@ && i != 7) && (@ && i != 9)", "y(i) = where(@, x(i - 1), 0)"),
           nested("i > 0", "(@ || i == 7) && (@ || i == 9)", "y(i) = where(@, x(i - 1), 0)"),
       }) {
    EXPECT_EQ(mismatch(kernel_for(program), program, {small_integers(f32, {50})},
                       std::vector<std::int64_t>{50}),
              "");
  }
}

}  // namespace
}  // namespace kiln::testing
