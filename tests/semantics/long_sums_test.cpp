// Sums and scatters of very many terms, with sizes that are known when compiling and that are not.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;

Array filled(DType type, const Dims& shape, double value) {
  return array_of(type, shape, [=](std::int64_t) { return value; });
}

// The first output, for a run-time size N and for a constant one.
std::vector<Numbers> both_ways(const Program& program, std::int64_t n, Buffers inputs,
                               const std::string& verbs = "") {
  std::vector<Numbers> results;
  for (const Sizes& sizes : {Sizes(), Sizes{{"N", n}}}) {
    const Kernel kernel = kernel_for(program, {.sizes = sizes, .schedule = parse_schedule(verbs)});
    results.push_back(numbers_in(call(kernel, program, inputs)[0]));
  }
  return results;
}

TEST(LongScatters, CountPastTheLastWholeNumberOfF32) {
  constexpr std::int64_t kUpdates = 1 << 25;
  const Program program = program_from(
      "size N; input at: u8[N]; index i < N, b < 2; zero(b) = 0.0;"
      "y = scatter_add(zero, {at(i)}, 1.0); output y");
  EXPECT_THAT(both_ways(program, kUpdates, {Array(u8, {kUpdates})}),
              Each(ElementsAre(kUpdates, 0)));
}

// Tables that are small and large beside the updates, with rows that are short and long.
TEST(LongScatters, RoundOnceInEveryFloatType) {
  constexpr std::int64_t kUpdates = 30000;
  for (const auto& [type, unit] : {std::pair(f64, 0x1p-52), {f32, 0x1p-23}, {f16, 0x1p-10}}) {
    const Program program = program_from(
        fmt::format("size V, D, N; input T: {0}[V, D], at: i32[N], x: {0}[]; index i < N, d < D;"
                    "y = scatter_add(T, {{at(i), d}}, x()); output y",
                    to_string(type)));
    const Kernel kernel = kernel_for(program);
    const Array x = filled(type, {}, 0.1);
    const auto exact =
        static_cast<double>(1 + (kUpdates * static_cast<long double>(numbers_in(x)[0])));
    for (const Dims& shape : {Dims{3, 1}, Dims{3, 9}, Dims{70000, 1}, Dims{70000, 9}}) {
      const Numbers y = numbers_in(
          call(kernel, program, {filled(type, shape, 1), filled(i32, {kUpdates}, 2), x})[0]);
      EXPECT_NEAR(y[3 * shape[1] - 1], exact, exact * unit) << to_string(type) << to_string(shape);
      EXPECT_EQ(std::ranges::count(y, 1), (shape[0] - 1) * shape[1]);
    }
  }
}

TEST(LongScatters, KeepInfinities) {
  const Program program = program_from(
      "size N; input T: f64[2], at: i32[N], x: f64[N]; index i < N;"
      "y = scatter_add(T, {at(i)}, x(i)); output y");
  const Array x = array_of(f64, {3000}, [](std::int64_t n) { return n == 7 ? inf : 0.1; });
  EXPECT_THAT(both_ways(program, 3000, {Array(f64, {2}), Array(i32, {3000}), x}),
              Each(ElementsAre(inf, 0)));
}

TEST(LongScatters, MakeTheGradientOfAGather) {
  constexpr std::int64_t kReads = 1 << 20;
  const Program program = grad(
      program_from("size N; input T: f32[2], at: i32[N]; index i < N; y(i) = T(at(i)); output y"));
  EXPECT_THAT(both_ways(program, kReads,
                        {Array(f32, {2}), Array(i32, {kReads}), filled(f32, {kReads}, 0.1)}),
              Each(ElementsAre(0.1F * kReads, 0)));
}

TEST(LongScatters, NeedNoWorkspaceThatGrowsWithALargeTable) {
  const Kernel kernel =
      kernel_for(program_from("size V, N; input T: f32[V], at: i32[N], x: f32[N]; index i < N;"
                              "y = scatter_add(T, {at(i)}, x(i)); output y in T"));
  const Array table(f32, {1 << 22});
  EXPECT_LT(kernel.workspace_bytes({table, Array(i32, {5000}), Array(f32, {5000})}), 100000);
}

TEST(LongSums, AProductOfMatricesIsAsAccurateForARunTimeDepth) {
  constexpr std::int64_t kDepth = 1 << 22;
  const Program program = program_from(
      "size N; input a: f32[N], b: f32[N]; index i < 2, j < 16, k < N;"
      "y(i, j) = sum(k, (a(k) + 0.0 * i) * (b(k) + 0.0 * j)); output y");
  const Array a = filled(f32, {kDepth}, 0.1);
  for (const char* verbs : {"y.block(k, 128).serial()", "y.split(k, 2).block(k, 128)"}) {
    EXPECT_THAT(both_ways(program, kDepth, {a, filled(f32, {kDepth}, 1)}, verbs),
                Each(Each(DoubleNear(0.1 * kDepth, 0.1 * kDepth * 2e-6))))
        << verbs;
  }
}

TEST(LongSums, ThoseUnderARunningMaximumAreToo) {
  constexpr std::int64_t kLength = 1 << 21;
  const Program program = program_from(
      "size N; input x: f32[N], v: f32[N]; index k < N; top() = max_over(k, x(k));"
      "total() = sum(k, exp(x(k) - top())); y() = sum(k, exp(x(k) - top()) / total() * v(k));"
      "output y");
  // The maximum moves half-way, so that what has been summed must be scaled.
  const Array x = array_of(f32, {kLength}, [](std::int64_t n) { return n < kLength / 2 ? 0 : 1; });
  const Array v =
      array_of(f32, {kLength}, [](std::int64_t n) { return n < kLength / 2 ? 0.1 : 0.7; });
  const double exact = (0.1 + (0.7 * std::exp(1))) / (1 + std::exp(1));
  EXPECT_THAT(both_ways(program, kLength, {x, v}, "top.fuse_into(y, at=k)\ny.block(k, 32)"),
              Each(ElementsAre(DoubleNear(exact, 1e-6))));
}

TEST(LongSums, SoAreRunningSums) {
  constexpr std::int64_t kLength = 1 << 20;
  const Program program =
      program_from("size N; input x: f32[N]; index k < N; y(k) = cumsum(k, x(k)); output y");
  for (const Numbers& y : both_ways(program, kLength, {filled(f32, {kLength}, 0.1)}))
    EXPECT_EQ(y.back(), 0.1F * kLength);
}

}  // namespace
}  // namespace kiln::testing
