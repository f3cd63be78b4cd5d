#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "dsl/ir_of.h"
#include "tests/common/thrown.h"
#include "tests/dsl/evaluate.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::NanSensitiveDoubleEq;
using ::testing::Pointwise;

const double kNan = std::nan("");

// `y(i) = text`, for a vector x. k also runs over x.
Evaluation over(const std::string& type, const Numbers& x, const std::string& text) {
  return {program_of("size N;input x: " + type + "[N];index i < N, k < N, none < 0;y(i) = " + text +
                     ";output y"),
          {x},
          {{"N", std::ssize(x)}}};
}

struct Case {
  std::string type;
  Numbers x;
  std::string text;
  Numbers expected;
};

void check(const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    EXPECT_THAT(over(c.type, c.x, c.text).output(), Pointwise(NanSensitiveDoubleEq(), c.expected))
        << c.text;
  }
}

TEST(Interpreter, IntegersWrapAndFloor) {
  check({
      {"i32", {-7, 7, -0x1p31}, "x(i) / 2", {-4, 3, -0x1p30}},
      {"i32", {-7, 7, -0x1p31}, "x(i) / -1", {7, -7, -0x1p31}},
      {"i32", {2, -2, 0, -1}, "7 / x(i) * 10 + 7 % x(i)", {31, -41, 0, -70}},
      {"i64", {-0x1p63}, "x(i) / -1 + x(i) % -1", {-0x1p63}},
      {"i32", {0x1p31 - 1}, "x(i) + 1", {-0x1p31}},
      {"i32", {33, -1}, "1 << x(i)", {2, -0x1p31}},
      {"i8", {-8, 8}, "x(i) >> 34", {-2, 2}},
      {"u8", {200}, "x(i) + x(i)", {400}},
      {"u16", {60000}, "sum(k, x(k)) * 60000", {3.6e9}},
  });
}

TEST(Interpreter, CastsRoundOnce) {
  check({
      {"f32", {-1.9, 1.9, 300, -inf, kNan}, "cast(i8, x(i))", {-1, 1, 127, -128, 0}},
      {"f64", {1e30, -1e30}, "cast(i64, x(i)) >> 62", {1, -2}},
      {"i32", {300, -1, 128}, "cast(u8, x(i)) + 1000 * cast(i8, x(i))", {44044, -745, -127872}},
      {"f32", {0, -0.0, 0.5, kNan}, "cast(bool, x(i))", {0, 0, 1, 1}},
      {"f32", {1 + 0x1p-8, 1 + 0x3p-8}, "cast(bf16, x(i))", {1, 1 + 0x1p-6}},
      {"f64",
       {1 + 0x1p-11 + 0x1p-40, 65519, 65520, 0x1p-25, 0x3p-25},
       "cast(f32, cast(f16, x(i)))",
       {1 + 0x1p-10, 65504, inf, 0, 0x1p-23}},
      {"f32", {0}, "cast(f16, 70000) + cast(u8, 300)", {inf}},
  });
}

TEST(Interpreter, FloatsKeepTheirSpecialValues) {
  check({
      {"f32", {kNan, inf, 1}, "x(i) * 0", {kNan, kNan, 0}},
      {"f32", {kNan, -1, 2}, "min(1, relu(x(i)))", {kNan, 0, 1}},
      {"f32", {-0.0, 0}, "1 / x(i)", {-inf, inf}},
      {"f32", {-5.5, 5.5}, "x(i) % 2 + 10 * (x(i) % -2)", {-14.5, -3.5}},
      {"f32", {0.5, 1.5, -2.5}, "round(x(i))", {0, 2, -2}},
      {"f32", {-inf, -200, 0, 89}, "exp(x(i))", {0, 0, 1, inf}},
      {"f32", {0x1p24}, "x(i) + 1", {0x1p24}},
      {"f64", {1, 2}, "x(i) / sqrt(2) * (1.0 / N)", {0.5 / std::sqrt(2.0), 1 / std::sqrt(2.0)}},
  });
}

TEST(Interpreter, FunctionsMatchTheirFormulas) {
  const double x = 0.7;
  const std::vector<std::pair<std::string, double>> cases = {
      {"rsqrt", 1 / std::sqrt(x)},
      {"exp2", std::exp2(x)},
      {"expm1", std::expm1(x)},
      {"log", std::log(x)},
      {"log2", std::log2(x)},
      {"log1p", std::log1p(x)},
      {"sin", std::sin(x)},
      {"cos", std::cos(x)},
      {"tanh", std::tanh(x)},
      {"erf", std::erf(x)},
      {"floor", 0},
      {"ceil", 1},
      {"sigmoid", 0.5 + (0.5 * std::tanh(x / 2))},
      {"silu", x / (1 + std::exp(-x))},
      {"gelu", x * 0.5 * std::erfc(-x / std::sqrt(2.0))},
      {"gelu_tanh", 0.5 * x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + (0.044715 * x * x * x))))},
  };
  for (const auto& [name, expected] : cases) {
    EXPECT_NEAR(over("f64", {x}, name + "(x(i))").output()[0], expected, 1e-15) << name;
  }
}

TEST(Interpreter, Reduces) {
  check({
      {"f32", {2, 7, 7}, "x(i) - max_over(i, x(i)) + 100 * argmax(k, x(k))", {95, 100, 100}},
      {"f32", {inf, kNan, kNan}, "argmax(k, x(k)) + argmin(k, x(k))", {2, 2, 2}},
      {"f32", {1, kNan}, "min_over(k, x(k))", {kNan, kNan}},
      {"f32", {-inf, -inf}, "argmax(k, x(k))", {0, 0}},
      {"f32", {1, 5}, "argmax({i, k}, x(i) - x(k))", {2, 2}},
      {"f32", {2, 3}, "prod(k, x(k)) + any(k, x(k) > 2) + 10 * all(k, x(k) > 2)", {7, 7}},
      {"f32",
       {0},
       "sum(none, 5) + 10 * prod(none, 5) + 100 * argmin(none, 5) + all(none, false)",
       {-89}},
      {"f32", {0}, "max_over(none, x(i))", {-inf}},
      {"u8", {0}, "min_over(none, x(i))", {0x1p31 - 1}},
      {"f32", {1, 2, 4}, "cumsum(i, cumsum(i, x(i)))", {1, 4, 11}},
      {"f32", {1, 2, 4}, "sum(k, cumsum(k, x(k) * i))", {0, 11, 22}},
  });
}

TEST(Interpreter, CombinesInOrder) {
  const std::string digits =
      ", {10, x(i)}, {1, 9}, (p, q) -> {p[0] * q[0], p[1] * q[0] + q[1]})[1]";
  check({
      {"i32", {1, 2, 3}, "reduce(i" + digits, {9123, 9123, 9123}},
      {"i32", {1, 2, 3}, "scan(i" + digits, {91, 912, 9123}},
      {"f32", {1, 2, 3}, "reverse_scan(i" + digits, {9321, 932, 93}},
      {"i32", {1, 2}, "reduce(i, {x(i)}, {100 * x(i)}, (p, q) -> {p[0] + q[0]})[0]", {103, 203}},
      {"i32", {4}, "reduce(none, {1}, {x(i)}, (p, q) -> {p[0] + q[0]})[0]", {4}},
  });
}

TEST(Interpreter, Scatters) {
  const auto scattered = [](const std::string& type, const std::string& call, const Numbers& at) {
    return Evaluation(program_of("input base: " + type +
                                 "[3];input at: i32[3];index i < 3;y = " + call + ";output y"),
                      {{2048, 5, 7}, at})
        .output();
  };
  EXPECT_EQ(scattered("i32", "scatter(base, {at(i)}, base(i) + 1)", {2, 0, 1}),
            (Numbers{6, 8, 2049}));
  EXPECT_EQ(scattered("i32", "scatter_max(base, {at(i)}, 6 * i)", {1, 1, 0}),
            (Numbers{2048, 6, 7}));
  EXPECT_EQ(scattered("f32", "scatter_min(base, {at(i)}, 6 * i)", {2, 2, 0}), (Numbers{12, 5, 0}));
  // 2048 + 1 is 2048 in f16, so this needs the wide type.
  EXPECT_EQ(scattered("f16", "scatter_add(base, {at(i)}, 1 + 0 * i)", {0, 0, 2}),
            (Numbers{2050, 5, 8}));
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds,
                     [&] { scattered("i32", "scatter(base, {at(i)}, 0)", {0, 1, 3}); }),
              HasSubstr("a scatter at [3] is outside base, whose shape is [3]"));
}

TEST(Interpreter, ReadsOnlyWhatIsNotGuarded) {
  check({{"i32", {9, 0}, "where(x(i) < N, x(x(i)), -1) + (x(i) >= N || x(x(i)) > 0)", {0, 10}}});
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [] { over("i32", {0, -1}, "x(x(i))").output(); }),
              HasSubstr("a read at [-1] is outside x"));
}

TEST(Interpreter, TakesStridedBuffersAndRefusesWrongOnes) {
  const auto ir = ir::ir_of(program_of("input x: f32[3];index i < 3;y(i) = x(i) + 1;output y"));
  std::vector<float> memory = {1, 0, 2, 0, 3, 0};
  ir::Interpreter interpreter(*ir, {}, std::vector{Buffer(&memory[4], {3}, {.strides = {-2}})});
  interpreter.write(0, Buffer(&memory[1], {3}, {.strides = {2}}));
  EXPECT_EQ(memory, (std::vector<float>{1, 4, 2, 3, 3, 2}));
  EXPECT_THAT(thrown(ErrorCode::argument, [&] { interpreter.write(0, memory); }),
              HasSubstr("y must be f32[3], but its buffer is f32[6]"));
}

TEST(Interpreter, WorksOnlyForTheElementsThatAreAskedFor) {
  Evaluation huge(program_of("index i < 1000000, j < 1000000, k < 100;A(i, j) = i + j;"
                             "C(i, j) = sum(k, A(i, k) * A(k, j));output C"),
                  {});
  std::int64_t work = 50;
  EXPECT_FALSE(huge.interpreter().element(0, 0, work));
  work = 20000;
  EXPECT_EQ(huge.interpreter().element(0, 0, work).value().integer, 99 * 100 * 199 / 6);
}

TEST(Interpreter, ScansAndBroadcastReductionsTakeLinearWork) {
  Evaluation scan(
      program_of("index t < 2000, d < 2;y(t, d) = cumsum(t, d) + sum(t, t * d);output y"), {});
  std::int64_t work = 4000 * 50;
  for (std::int64_t n = 0; n < 4000; ++n) ASSERT_TRUE(scan.interpreter().element(0, n, work));
  EXPECT_EQ(scan.element(3999).integer, 2000 + (1999 * 1000));
}

TEST(Bounds, AreZeroWhereNoOrderRounds) {
  for (const char* text :
       {"sum(k, x(k) * x(i)) + 0.5", "cast(bf16, sum(k, x(k) * 257))", "argmax(k, x(k) * 3)",
        "floor(x(i) * 0.1 + 0.5)", "isnan(sin(x(i)))", "relu(-exp(x(i)))"}) {
    EXPECT_EQ(over("f32", {3, -2, 3}, text).element(0).error, 0) << text;
  }
}

TEST(Bounds, AreZeroWithoutAReductionOrAMathFunction) {
  for (const char* text :
       {"x(i) * 0.1 + 0.7", "x(i) / 3 == 1", "sqrt(x(i)) / 7", "1 / (x(i) * 1e-39)", "x(i) * 3e38",
        "fma(x(i), 0.1, 0.7)", "cast(bf16, x(i) / 7) * 0.3"}) {
    EXPECT_EQ(over("f32", {3, -2, 3}, text).element(0).error, 0) << text;
  }
}

TEST(Bounds, AreZeroWhereOneValueMeetsItself) {
  for (const char* text : {"sqrt(sin(x(i)) - sin(x(i)))", "sin(x(i)) / sin(x(i))",
                           "sum(k, x(k) / 7) == sum(k, x(k) / 7)"}) {
    EXPECT_EQ(over("f32", {3, -2, 3}, text).element(0).error, 0) << text;
  }
  Evaluation read_twice(
      program_of("index i < 3, j < 3;S(i) = sin(i + 1);y(i, j) = S(i) - S(j);output y"), {});
  EXPECT_EQ(read_twice.element(4).error, 0);
  EXPECT_GT(read_twice.element(5).error, 0);
}

TEST(Bounds, AreInfiniteWhereAScheduleCouldDecideEitherWay) {
  for (const char* text : {"sum(k, x(k) / 4) == 1", "argmax(k, sin(x(k) * 0.5))",
                           "x(cast(i32, sum(k, x(k) / 4)))", "1 / (sum(k, x(k) / 4) - 1)",
                           "sum(k, where(k > 0, x(k), 0) * inf)", "1 / sum(k, x(k) * 0)"}) {
    EXPECT_TRUE(over("f32", {3, 3, -2}, text).element(0).unstable()) << text;
  }
  EXPECT_LT(over("f32", {2}, "where(log2(x(i)) > 1, log2(x(i)) - 1, 0)").element(0).error, 1e-6);
}

TEST(Bounds, CoverOtherOrdersAndLittleMore) {
  std::vector<float> x(500);
  for (std::size_t n = 0; n < x.size(); ++n) x[n] = std::sin(static_cast<float>(n * n)) + 0.1F;
  const ir::Value total = over("f32", {x.begin(), x.end()}, "sum(k, x(k))").element(0);
  EXPECT_NEAR(std::accumulate(x.begin(), x.end(), 0.0F), total.real, total.error);
  EXPECT_NEAR(std::accumulate(x.rbegin(), x.rend(), 0.0F), total.real, total.error);
  EXPECT_LT(total.error, 0.02);
}

TEST(Bounds, CoverAFusedProductOnlyInASumOrWithFastMath) {
  const float near_one = 1 + 0x1p-12F;
  const float fused = std::fma(near_one, near_one, -1.0F);
  const ir::Value total = over("f32", {-1, near_one}, "sum(k, x(k) * abs(x(k)))").element(0);
  EXPECT_NEAR(fused, total.real, total.error);

  const auto ir =
      ir::ir_of(program_of("input x: f32[1];index i < 1;y(i) = x(i) * x(i) - 1;output y"));
  const std::vector<float> x = {near_one};
  const std::vector<float> y = {fused};
  for (const bool fast_math : {false, true}) {
    ir::Interpreter interpreter(*ir, {}, std::vector<Buffer>{x}, {.fast_math = fast_math});
    EXPECT_EQ(ir::compare(interpreter, 0, y).mismatch.empty(), fast_math);
  }
}

TEST(Bounds, CoverOrdersOfACombinerThatWereNotTried) {
  // From the left and as a balanced tree this is exact, but an order that forms 1 + 2^-24 is not.
  const std::string total = "reduce(k, {x(k)}, {0}, (p, q) -> {p[0] + q[0]})[0]";
  EXPECT_GE(over("f32", {-1, 1, 0x1p-24, 1 - 0x1p-24}, total).element(0).error, 0x1p-24);
  EXPECT_EQ(over("f32", {-1, 1, 100, 3}, total).element(0).error, 0);
}

TEST(Bounds, CoverANarrowComponentThatFeedsAWideOne) {
  const std::string recurrence =
      "reduce(k, {cast(f32, x(k)), x(k)}, {1, 0}, (p, q) -> {p[0] * q[0], p[1] * q[0] + q[1]})[1]";
  EXPECT_GE(over("f64", {0.7, 0.9, 0.3}, recurrence).element(0).error, 1e-9);
  EXPECT_EQ(over("f64", {1, 2, 3}, recurrence).element(0).error, 0);
}

TEST(Compare, FindsOneWrongElement) {
  Evaluation evaluation = over("f32", {1, 2, 0, kNan, 5}, "x(i) * 0.1");
  const auto mismatch = [&](const std::vector<float>& actual, std::int64_t work) {
    return ir::compare(evaluation.interpreter(), 0, actual, {work}).mismatch;
  };
  const float nan = std::nanf("");
  for (const std::int64_t work : {std::int64_t{1000}, ir::Interpreter::kUnlimited}) {
    EXPECT_EQ(mismatch({0.1F, 0.2F, 0, nan, 0.5F}, work), "");
    EXPECT_THAT(mismatch({0.1F, 0.2F, 0, nan, std::nextafter(0.5F, 1.0F)}, work),
                HasSubstr("y[4] is"));
    EXPECT_THAT(mismatch({0.1F, 0.200001F, 0, nan, 0.5F}, work), HasSubstr("y[1] is 0.200001"));
    EXPECT_THAT(mismatch({0.1F, 0.2F, -0.0F, nan, 0.5F}, work), HasSubstr("y[2] is -0"));
    EXPECT_THAT(mismatch({0.1F, 0.2F, 0, 0, 0.5F}, work),
                HasSubstr("y[3] is 0, but should be nan"));
    EXPECT_THAT(mismatch({0.1F, 0.2F, 0, nan, nan}, work), HasSubstr("y[4] is nan"));
  }
}

TEST(Compare, FindsOneElementWithTwoValues) {
  Evaluation evaluation = over("f32", {1, 1}, "sin(x(0))");
  const float sine = std::sin(1.0F);
  const float next = std::nextafter(sine, 1.0F);
  const auto mismatch = [&](const std::vector<float>& actual) {
    return ir::compare(evaluation.interpreter(), 0, actual).mismatch;
  };
  EXPECT_EQ(mismatch({next, next}), "");
  EXPECT_THAT(mismatch({sine, next}), HasSubstr("both are one element"));
}

}  // namespace
}  // namespace kiln::testing
