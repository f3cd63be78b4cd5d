// The math functions in whole programs. tests/codegen measures the errors of the CPU's formulas.
#include <fmt/core.h>

#include <cmath>

#include "tests/numbers/on_each_device.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsNan;

class Functions : public OnEachDevice {};

TEST_P(Functions, AreWithinTheInterpretersBounds) {
  const Numbers x = {0,   -0.0,  1e-40, 1e-9,   0.3, -0.5, 0.75,        1,   -1,
                     1.5, 2,     -2,    -2.457, 3.9, 4,    9.5,         -27, 89,
                     710, 1.5e5, 3e12,  1e38,   inf, -inf, std::nan("")};
  for (const DType type : {f32, f64}) {
    std::string text =
        fmt::format("input x: {}[25]; index i < 25, j < 25; H(i, j) = hypot(x(i), x(j)); output H;",
                    to_string(type));
    for (const char* name : {"tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh",
                             "atanh", "cbrt", "log10", "erfc", "lgamma"})
      text += fmt::format("Y_{0}(i) = {0}(x(i)); output Y_{0};", name);
    run(program_from(text), {array_of(type, {25}, x)});
  }
}

TEST_P(Functions, SignsAndWholeParts) {
  const std::vector x = {-2.5, -0.0, 0.75, -inf, std::nan("")};
  const std::vector<Array> y = run(
      program_from(
          "input x: f64[5]; index i < 5; S(i) = sign(x(i)); T(i) = trunc(x(i));"
          "C(i) = copysign(pi, x(i % 4)); I(i) = isinf(x(i)) + isinf(i); W(i) = sign(trunc(i - 1));"
          "output S, T, C, I, W"),
      {x});
  EXPECT_THAT(all_of<double>(y[0]), ElementsAre(-1, 0, 1, -1, IsNan()));
  EXPECT_THAT(all_of<double>(y[1]), ElementsAre(-2, 0, 0, -inf, IsNan()));
  EXPECT_THAT(all_of<double>(y[2]), ElementsAre(-pi, -pi, pi, -pi, -pi));
  EXPECT_THAT(all_of<std::int32_t>(y[3]), ElementsAre(0, 0, 0, 1, 0));
  EXPECT_THAT(all_of<std::int64_t>(y[4]), ElementsAre(-1, 0, 1, 1, 1));
}

KILN_ON_EACH_DEVICE(Functions);

TEST(CpuFunctions, AreExactAtPowersOfTenAndCubes) {
  const Program program = program_from(
      "input ten: f64[23]; index i < 23, n < 11, r < 256; let cube = r * r * r;"
      "Wrong() = any(i, log10(ten(i)) != i) || any(n, log10(cast(f32, ten(n))) != n) ||"
      "any(r, cbrt(cast(f32, cube)) != r || cbrt(cast(f64, -cube)) != -r); output Wrong");
  const Array ten = array_of(f64, {23}, [](std::int64_t n) { return std::pow(10.0, n); });
  EXPECT_THAT(numbers_in(call(kernel_for(program), program, {ten})[0]), ElementsAre(0));
}

TEST(CpuFunctions, LgammaLeavesTheGlobalSignAlone) {
  const Program program = program_from("input x: f64[]; y() = lgamma(x()); output y");
  signgam = 7;
  EXPECT_EQ(mismatch(kernel_for(program), program, {array_of(f64, {}, Numbers{-0.5})}, {}), "");
  EXPECT_EQ(signgam, 7);
}

}  // namespace
}  // namespace kiln::testing
