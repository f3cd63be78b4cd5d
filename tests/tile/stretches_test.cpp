// A concatenation is cut at its seams, so that no vector chooses among its parts.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Part n has `widths[n]` along `axis`, and 5 or 37 along the other.
Program joined(const std::vector<Expr>& widths, int axis, Tensor (*then)(const Tensor&) = nullptr) {
  std::vector<Tensor> parts;
  for (const Expr& width : widths) {
    parts.push_back(input(fmt::format("X{}", parts.size()), f32,
                          axis == 0 ? std::vector<Expr>{width, 37} : std::vector<Expr>{5, width}));
  }
  const Tensor all = concat(parts, {.axis = axis});
  return {parts, {then != nullptr ? then(all) : all}};
}

TEST(Stretches, ReadOnePartEach) {
  for (const int axis : {0, 1}) {
    const Lowered lowered(joined(std::vector<Expr>(128, 24), axis));
    EXPECT_THAT(lowered.text(), Not(HasSubstr("where")));
    EXPECT_THAT(lowered.text(), Not(HasSubstr(" if ")));
  }
}

TEST(Stretches, DoNotRepeatMuchWork) {
  const auto heavy = [](const Tensor& x) { return gelu(sin(tanh(x) * x + x) + x); };
  const Lowered lowered(joined(std::vector<Expr>(40, 24), 1, heavy));
  const std::string text = lowered.text();
  EXPECT_EQ(text.find("tanh"), text.rfind("tanh"));
  EXPECT_THAT(text, Not(HasSubstr("where")));
}

TEST(Stretches, MayBeEmptyOrShorterThanAVector) {
  const Size n("N");
  for (const int axis : {0, 1}) {
    const Program program =
        joined({3, n, 0, 1, 17, n, 64}, axis, [](const Tensor& x) { return x * 2; });
    const Kernel kernel = kernel_for(program);
    for (const std::int64_t length : {0, 1, 9, 1500}) {
      std::vector<Array> parts;
      for (const std::int64_t width : std::vector<std::int64_t>{3, length, 0, 1, 17, length, 64}) {
        parts.push_back(fractions(f32, axis == 0 ? Dims(width, 37) : Dims(5, width),
                                  static_cast<int>(parts.size())));
      }
      const std::vector<Buffer> buffers(parts.begin(), parts.end());
      EXPECT_EQ(mismatch(kernel, program, buffers, std::vector{length}), "") << length;
    }
  }
}

TEST(Stretches, TakeTheHalvesOfARotaryEmbeddingApart) {
  const Tensor x = input("X", f32, {4, 100, 64});
  EXPECT_THAT(Lowered(Program({x}, {rotary_embedding(x)})).text(), Not(HasSubstr("where")));
}

}  // namespace
}  // namespace kiln::testing
