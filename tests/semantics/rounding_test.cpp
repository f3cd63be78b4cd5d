// Floats round as they are written, and an element has one value.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cfenv>
#include <cmath>
#include <map>
#include <random>

#include "codegen/llvm/host.h"
#include "targets/cpu.h"
#include "tests/common/rounding_cases.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Array normal(const Dims& shape, double scale, int seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> draw(0, scale);
  return array_of(f32, shape, [&](std::int64_t) { return draw(random); });
}

TEST(Rounding, HardCasesAreRightOnEveryTarget) {
  for (const RoundingCase& hard : rounding_cases()) {
    const Program program = parse(hard.text());
    const Array x = hard.input();
    const std::int64_t length = x.element_count();
    for (const char* target : {"host", "sse2"}) {
      if (!cpu::find_target(target).runs_here) continue;
      for (const Sizes& sizes : {Sizes{}, Sizes{{"N", length}}}) {
        const Kernel kernel = kernel_for(program, {.sizes = sizes, .target = target});
        EXPECT_EQ(hard.mismatch(call(kernel, program, {x}).at(0)), "") << target << hard.text();
        EXPECT_EQ(mismatch(kernel, program, {x}, std::array{length}), "") << target << hard.text();
      }
    }
  }
}

TEST(Rounding, ShortFormsOfPowersAreAccurate) {
  std::mt19937 random(1);
  Numbers x = {0.0, -0.0, INFINITY, -INFINITY, NAN, 1, -1, 1e-44};
  for (int n = 0; n < 20000; ++n)
    x.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(random())));
  const Array input = array_of(f32, {x.size()}, x);
  x = numbers_in(input);
  for (const double exponent : {1.0, 3.0, 4.0, -1.0, -2.0, 0.5, -0.5, 1.5, -1.5}) {
    const Program program = program_from(fmt::format(
        "size N; input x: f32[N]; index i < N; y(i) = pow(x(i), {}); output y", exponent));
    EXPECT_THAT(Lowered(program, "", {{"N", 64}}).text(), Not(HasSubstr("pow")));
    const Numbers y = numbers_in(call(kernel_for(program), program, {input}).at(0));
    for (std::size_t n = 0; n < x.size(); ++n) {
      const double exact = std::pow(x[n], exponent);
      const auto rounded = static_cast<float>(exact);
      ASSERT_EQ(std::isnan(y[n]), std::isnan(exact)) << x[n] << " to the " << exponent;
      if (std::isnan(exact)) continue;
      ASSERT_EQ(std::signbit(y[n]), std::signbit(exact)) << x[n] << " to the " << exponent;
      if (y[n] == rounded) continue;
      const double unit = std::ldexp(1, std::max(std::ilogb(exact), -126) - 23);
      ASSERT_LE(std::abs(y[n] - exact), 2.5 * unit) << x[n] << " to the " << exponent;
    }
  }
}

TEST(Rounding, AMaskedSumInOverlappingBlocksHasOneValue) {
  const Program program = program_from(
      "size M = 100, N = 300; input X: f32[M + 1, N]; index p < M + 1, i < M, r < 2, k < N;"
      "S(p) = sum(k, where(k >= p && k < 2 * p + 90, X(p, k), 0)); Y(i, r) = S(i + r); output Y");
  const Schedule schedule =
      parse_schedule("Y.block(i, 7)\nS.fuse_into(Y).vectorize(k).tile(k, 32).tile(p, 3)");
  const Kernel kernel = kernel_for(program, {.schedule = schedule});
  const Numbers y = numbers_in(call(kernel, program, {normal({101, 300}, 1, 1)}).at(0));
  for (std::size_t n = 2; n < y.size(); n += 2) EXPECT_EQ(y[n], y[n - 1]) << n;
}

TEST(Rounding, AMaskedSumIsTrimmedUnlessBlocksOverlap) {
  const Program program = program_from(
      "size M = 100000, K = 500000; input start: i32[M + 2], v: f32[K]; index p < M + 1, i < M, k "
      "< K;"
      "S(p) = sum(k, where(start(p) <= k && k < start(p + 1), v(k), 0)); y(i) = S(i + 1) - S(i); "
      "output y");
  EXPECT_THAT(Lowered(program).text(), HasSubstr("trimmed to"));
  EXPECT_THAT(Lowered(program, "S.fuse_into(y)").text(), Not(HasSubstr("trimmed to")));
}

TEST(Rounding, ATransposedUseOfASumReadsTheSameStage) {
  const Program program = program_from(
      "size N = 64; input X: f32[N, N], W: f32[N, N]; index i < N, j < N, k < N;"
      "let s = sum(k, X(i, k) * W(k, j)); G(i, j) = s; H(j, i) = s; output G, H");
  EXPECT_THAT(Lowered(program).text(), HasSubstr("H(j, i) = G(i, j)"));
}

// Subnormal numbers take some processors a hundred times as long.
TEST(Rounding, SharpAttentionMakesNoSubnormals) {
  const Program program = program_from(sample("attention"));
  const Dims shape = {1, 1, 200, 64};
  const Array q = normal(shape, 20, 1);
  const Array k = normal(shape, 1, 2);
  const Array v = normal(shape, 1, 3);
  const Kernel kernel = kernel_for(program, {.threads = 1});
  std::feclearexcept(FE_UNDERFLOW);
  call(kernel, program, {q, k, v});
  EXPECT_EQ(std::fetestexcept(FE_UNDERFLOW), 0);
  EXPECT_EQ(mismatch(kernel, program, {q, k, v}, std::array<std::int64_t, 4>{1, 1, 200, 64}), "");
}

// The gradient of V for a seed of ones, whose columns each add up to the number of queries.
Array gradient_of_values(const Dims& shape, double scale, bool apart,
                         const CompileOptions& options) {
  const Tensor q = input("Q", f32, {shape[0], shape[1]});
  const Tensor k = input("K", f32, {shape[0], shape[1]});
  const Tensor v = input("V", f32, {shape[0], shape[1]});
  const Program program({q, k, v}, {attention(q, k, v)});
  std::map<std::string, Array> known;
  known.emplace("Q", normal(shape, scale, 1));
  known.emplace("K", normal(shape, scale, 2));
  known.emplace("V", normal(shape, 1, 3));
  const Array ones = array_of(f32, shape, [](std::int64_t) { return 1; });
  const auto run = [&](const Program& pass) {
    std::vector<Buffer> inputs;
    for (const Parameter& given : pass.inputs())
      inputs.emplace_back(known.contains(given.name) ? known.at(given.name) : ones);
    std::vector<Array> results = call(kernel_for(pass, options), pass, inputs);
    for (std::size_t n = 0; n < results.size(); ++n)
      known.emplace(pass.outputs()[n].name, std::move(results[n]));
  };
  if (apart) {
    const auto [forward, backward] = forward_and_backward(program);
    run(parse(to_string(forward)));
    run(parse(to_string(backward)));
  } else {
    run(grad(program));
  }
  return std::move(known.at("d_V"));
}

TEST(Rounding, ABackwardPassHasTheForwardPassesScores) {
  for (const Dims& shape : {Dims{16, 128}, Dims{3, 1500}, Dims{150, 40}}) {
    for (const bool apart : {false, true}) {
      const Numbers gradient = numbers_in(gradient_of_values(shape, 1e5, apart, {}));
      double column = 0;
      for (std::int64_t row = 0; row < shape[0]; ++row) column += gradient[row * shape[1]];
      EXPECT_EQ(column, shape[0]) << to_string(shape) << apart;
    }
  }
}

TEST(Rounding, ABackwardPassHasNoTinyWeights) {
  // With a seed of ones, each element is a sum of weights.
  const Numbers gradient = numbers_in(gradient_of_values({300, 8}, 30, true, {}));
  EXPECT_THAT(gradient, ::testing::Contains(0));
  EXPECT_THAT(gradient, ::testing::Each(::testing::AnyOf(0, ::testing::Gt(0x1p-110))));
}

TEST(FastMath, FusesProductsAndDividesByReciprocals) {
  const Program program = program_from(
      "size N; input x: f32[N]; index i < N; y(i) = x(i) * x(i) + -1; z(i) = x(i) / 41; output y, "
      "z");
  const Array x = array_of(f32, {2}, {1 + 0x1p-12, 41});
  const std::vector<Array> fast = call(kernel_for(program, {.fast_math = true}), program, {x});
  const bool fuses = cpu::find_target("host").isa != cpu::Isa::sse2;
  EXPECT_EQ(numbers_in(fast[0])[0], fuses ? 0x1p-11 + 0x1p-24 : 0x1p-11);
  EXPECT_EQ(numbers_in(fast[1])[1], 41 * (1 / 41.0F));
}

}  // namespace
}  // namespace kiln::testing
