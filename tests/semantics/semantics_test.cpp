// The kinds of program that tensor compilers get wrong, each with its right answer.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "tests/common/guarded_memory.h"
#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Values = std::vector<std::int64_t>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

auto are(const Numbers& expected, double tolerance = 0) {
  std::vector<::testing::Matcher<double>> each;
  for (const double value : expected)
    each.push_back(::testing::NanSensitiveDoubleNear(value, tolerance));
  return ::testing::ElementsAreArray(each);
}

Array result_of(const std::string& text, Buffers inputs) {
  const Program program = program_from(text);
  return std::move(call(kernel_for(program), program, inputs).at(0));
}

Numbers pointwise(const std::string& expr, DType type, const Numbers& x) {
  const std::string text = "size N; input x: " + std::string(to_string(type)) +
                           "[N]; index i < N; y(i) = " + expr + "; output y";
  return numbers_in(result_of(text, {array_of(type, {x.size()}, x)}));
}

Numbers of_rows(const std::string& expr, const Array& x) {
  return numbers_in(result_of("size M, N; input X: " + std::string(to_string(x.type())) +
                                  "[M, N]; index i < M, j < N; y(i) = " + expr + "; output y",
                              {x}));
}

Array filled(DType type, const Dims& shape, double value) {
  return array_of(type, shape, [&](std::int64_t) { return value; });
}

// With the sizes read at the call, and with them as constants.
std::string against_interpreter(const std::string& text, Buffers inputs, const Values& sizes) {
  const Program program = program_from(text);
  CompileOptions fixed;
  for (std::size_t n = 0; n < sizes.size(); ++n)
    fixed.sizes.emplace_back(program.size_names()[n], sizes[n]);
  return mismatch(kernel_for(program), program, inputs, sizes) +
         mismatch(kernel_for(program, fixed), program, inputs, sizes);
}

TEST(Tails, OneKernelServesEveryShapeOfAProduct) {
  const Program program = program_from(sample("matmul"));
  const Kernel kernel = kernel_for(program);
  for (const Values& s :
       {Values{1, 1, 1}, {7, 13, 65}, {97, 259, 33}, {3, 0, 5}, {0, 4, 5}, {13, 801, 150}}) {
    EXPECT_EQ(
        mismatch(kernel, program,
                 {small_integers(f32, {s[0], s[1]}), small_integers(f32, {s[1], s[2]}, 1)}, s),
        "");
  }
}

TEST(Tails, TheEpilogueWaitsForTheLastBlock) {
  EXPECT_EQ(against_interpreter(
                sample("linear_gelu"),
                {fractions(f32, {9, 900}), fractions(f32, {900, 21}, 1), fractions(f32, {21}, 2)},
                {9, 900, 21}),
            "");
}

TEST(Tails, IdleLanesAddNothing) {
  const std::string computed =
      replaced(sample("matmul"), "A(i, k) * B(k, j)", "exp(A(i, k)) * cos(B(k, j))");
  EXPECT_EQ(against_interpreter(computed, {fractions(f32, {9, 19}), fractions(f32, {19, 21}, 1)},
                                {9, 19, 21}),
            "");
  EXPECT_THAT(of_rows("sum(j, exp(X(i, j)))", filled(f32, {1, 13}, 0)), are({13}));
  EXPECT_THAT(of_rows("max_over(j, X(i, j))", filled(i8, {2, 37}, -5)), are({-5, -5}));
  EXPECT_EQ(against_interpreter("index i < 25; y(i) = 100 / (27 - i); output y", {}, {}), "");
}

TEST(Tails, EmptyReductionsGiveTheirIdentity) {
  const Array empty(f32, {2, 0});
  EXPECT_THAT(of_rows("sum(j, X(i, j))", empty), are({0, 0}));
  EXPECT_THAT(of_rows("max_over(j, X(i, j))", empty), are({-kInf, -kInf}));
  EXPECT_THAT(of_rows("argmax(j, X(i, j))", empty), are({-1, -1}));
}

TEST(Tails, BatchesAndTransposes) {
  EXPECT_EQ(
      against_interpreter("input X: f32[3, 37, 18]; input W: f32[18, 37]; index b < 3, k < 37, i < "
                          "18; Y(b, i) = sum(k, X(b, k, i) * W(i, k)); output Y",
                          {small_integers(f32, {3, 37, 18}), small_integers(f32, {18, 37}, 1)}, {}),
      "");
  EXPECT_EQ(against_interpreter("size B; input X: f32[B, 2, 3]; index b < B, i < 2, j < 2, k < 3; "
                                "Y(b, i, j) = sum(k, X(b, i, k) * X(b, j, k)); output Y",
                                {small_integers(f32, {70001, 2, 3})}, {70001}),
            "");
  EXPECT_EQ(against_interpreter(
                "size W = 999; input x: u8[W, 3]; input gain: f32[3]; index u < W, c < 3; y(u, c) "
                "= cast(u8, x(u, c) * gain(c) + u); output y",
                {small_integers(u8, {101, 3}), array_of(f32, {3}, Numbers{1, 2, 30})}, {101}),
            "");
}

TEST(Floats, NanAndInfinityAreHonoured) {
  EXPECT_THAT(
      of_rows("max_over(j, X(i, j))",
              array_of(f32, {67, 67}, [](std::int64_t n) { return n % 68 == 0 ? kNan : 1; })),
      are(Numbers(67, kNan)));
  EXPECT_THAT(of_rows("argmax(j, X(i, j))", array_of(f32, {4, 3},
                                                     Numbers{kNan, kInf, 0, kInf, kNan, kNan, 2, 7,
                                                             7, -kInf, -kInf, -kInf})),
              are({0, 1, 1, 0}));
  EXPECT_THAT(pointwise("x(i) * 0", f32, {kNan, kInf, 1}), are({kNan, kNan, 0}));
  EXPECT_THAT(pointwise("tanh(x(i))", f32, {50, -50, 1e4, kNan, kInf}), are({1, -1, 1, kNan, 1}));
  EXPECT_THAT(pointwise("exp(x(i))", f32, {-kInf, -200, 0, 89, kInf, kNan}),
              are({0, 0, 1, kInf, kInf, kNan}));
  EXPECT_THAT(pointwise("cos(x(i))", f32, {0x1p20, 0x1p100}),
              are({std::cos(0x1p20), std::cos(0x1p100)}, 1e-6));
}

TEST(Floats, Atan2KnowsZerosInfinitiesAndExtremeRatios) {
  using std::numbers::pi;
  struct Point {
    double y, x, angle;
  };
  const std::vector<Point> upper_half = {{0, 0, 0},
                                         {0, -0.0, pi},
                                         {0, 1, 0},
                                         {0, -1, pi},
                                         {0, kInf, 0},
                                         {0, -kInf, pi},
                                         {1, 0, pi / 2},
                                         {1, -0.0, pi / 2},
                                         {1, kInf, 0},
                                         {1, -kInf, pi},
                                         {kInf, 1, pi / 2},
                                         {kInf, -1, pi / 2},
                                         {kInf, kInf, pi / 4},
                                         {kInf, -kInf, 3 * pi / 4},
                                         {0x1p-149, 0x1p-149, pi / 4},
                                         {0x1p127, -0x1p127, 3 * pi / 4},
                                         {0x1p-149, 1, 0x1p-149},
                                         {0x1p-149, 0x1p127, 0x1p-276},
                                         {0x1p-149, -0x1p127, pi},
                                         {0x1p127, 0x1p-149, pi / 2},
                                         {kNan, 0, kNan},
                                         {0, kNan, kNan},
                                         {kNan, kInf, kNan},
                                         {kInf, kNan, kNan}};
  Numbers y, x, angles;
  for (const Point& point : upper_half) {
    y.insert(y.end(), {point.y, -point.y});
    x.insert(x.end(), 2, point.x);
    angles.insert(angles.end(), {point.angle, -point.angle});
  }
  for (const DType type : {f32, f64}) {
    const std::string vector = std::string(to_string(type)) + "[N]";
    const std::string text = "size N; input y: " + vector + ", x: " + vector +
                             "; index i < N; a(i) = atan2(y(i), x(i)); output a";
    const Numbers got =
        numbers_in(result_of(text, {array_of(type, {y.size()}, y), array_of(type, {x.size()}, x)}));
    const Numbers wanted = numbers_in(array_of(type, {angles.size()}, angles));
    ASSERT_THAT(got, are(wanted)) << text;
    for (std::size_t n = 0; n < got.size(); ++n) {
      if (std::isnan(wanted[n])) continue;
      EXPECT_EQ(std::signbit(got[n]), std::signbit(wanted[n])) << y[n] << ", " << x[n];
    }
  }
}

TEST(Floats, CastsRoundEvenWhenFused) {
  EXPECT_THAT(pointwise("cast(f32, cast(f16, x(i)))", f32, {1 + 0x1p-12, 70000}), are({1, kInf}));
  EXPECT_THAT(pointwise("cast(bf16, x(i))", f32, {1 + 0x1p-8, 1 + 0x3p-8, kNan}),
              are({1, 1 + 0x1p-6, kNan}));
  EXPECT_THAT(pointwise("cast(i8, x(i))", f32, {-1.9, 1.9, 300, -kInf, kNan}),
              are({-1, 1, 127, -128, 0}));
}

TEST(Floats, PrecisionIsKept) {
  EXPECT_THAT(of_rows("sum(j, X(i, j))", filled(f16, {1, 4099}, 1000.5)), are({4099 * 1000.5}));
  EXPECT_THAT(pointwise("x(i) / sqrt(2) * (1.0 / N)", f64, {3, 3, 3}),
              are(Numbers(3, std::sqrt(0.5)), 1e-15));
  EXPECT_THAT(pointwise("floor(x(i) / 49)", f32, {49, 98, 147}), are({1, 2, 3}));
  const Array nearly_one = filled(f32, {64, 64}, 1 + 0x1p-12);
  const Array identity =
      array_of(f32, {64, 64}, [](std::int64_t n) { return n % 65 == 0 ? 1 : 0; });
  EXPECT_EQ(numbers_in(result_of(sample("matmul"), {nearly_one, identity})),
            numbers_in(nearly_one));
}

TEST(Floats, TheErrorOfALongSumDoesNotGrowWithIt) {
  Array ones(u8, {(1 << 25) + 4});
  std::ranges::fill(ones.values<std::uint8_t>(), 1);
  const double exact = static_cast<double>(ones.element_count()) * 0.1;
  EXPECT_THAT(
      numbers_in(result_of(
          "size N; input x: u8[N]; index i < N; y() = sum(i, x(i) * 0.1); output y", {ones})),
      are({exact}, exact * 2e-5));
}

TEST(Floats, TheErrorOfASumDoesNotGrowWithTheNumberOfBlocks) {
  const Program program = program_from(
      "size N; input X: f32[N, 9]; index k < N, j < 9; s(j) = sum(k, X(k, j)) / N; output s");
  constexpr int kTerms = 200000;
  const Array x = filled(f32, {kTerms, 9}, 0.1);
  for (const char* verbs : {"s.block(k, 1)", "s.block(k, 4096, 4)", "s.split(k, 2).block(k, 2)"}) {
    for (const Sizes& sizes : {Sizes(), Sizes{{"N", kTerms}}}) {
      const Kernel kernel =
          kernel_for(program, {.sizes = sizes, .schedule = parse_schedule(verbs)});
      EXPECT_THAT(numbers_in(call(kernel, program, {x})[0]), are(Numbers(9, 0.1), 2e-8)) << verbs;
    }
  }
}

TEST(Floats, VarianceSurvivesALargeMean) {
  const Array x =
      array_of(f32, {1, 1000}, [](std::int64_t n) { return n % 2 == 0 ? 9999 : 10001; });
  const Numbers y = numbers_in(
      result_of(sample("add_layernorm"),
                {x, filled(f32, {1, 1000}, 0), filled(f32, {1000}, 1), filled(f32, {1000}, 0)}));
  EXPECT_THAT(Numbers(y.begin(), y.begin() + 2), are({-1, 1}, 1e-2));
}

TEST(Softmax, ExtremesStayFinite) {
  const Array x =
      array_of(f32, {3, 3}, Numbers{1e13, 7e13, 3e13, -1e5, -1e5, -kInf, -kInf, -kInf, -kInf});
  const Numbers expected = {0, 1, 0, 0.5, 0.5, 0, kNan, kNan, kNan};
  EXPECT_THAT(numbers_in(result_of(sample("softmax"), {x})), are(expected));
  // A scaled score must be the same in the pass that finds the maximum and in the one that takes it
  // off.
  for (const char* scaled : {"(X(i, j) * 0.3)", "(X(i, j) / 3)"}) {
    EXPECT_THAT(numbers_in(result_of(replaced(sample("softmax"), "X(i, j)", scaled), {x})),
                are(expected));
  }
}

TEST(Softmax, MaskedBlocksAndRowsAreRightWhenStreamed) {
  const Dims shape(1, 2, 300, 8);
  for (const char* mask : {"j <= i", "j >= i", "j < i", "j <= i && j > i - 40"}) {
    EXPECT_EQ(against_interpreter(
                  replaced(sample("attention"), "j <= i", mask),
                  {fractions(f32, shape), fractions(f32, shape, 1), fractions(f32, shape, 2)},
                  {1, 2, 300, 8}),
              "")
        << mask;
  }
  const Array one = filled(f32, {1, 1, 2, 1}, 1);
  EXPECT_THAT(
      numbers_in(result_of(replaced(sample("attention"), "j <= i", "j < i"), {one, one, one})),
      are({kNan, 1}));
}

TEST(Integers, SumsAreWideAndDivisionFloors) {
  EXPECT_THAT(of_rows("sum(j, X(i, j))", filled(u16, {1, 40000}, 60000)), are({2.4e9}));
  EXPECT_THAT(of_rows("sum(j, X(i, j) * X(i, j))", filled(i8, {1, 3000000}, -128)),
              are({3e6 * 16384}));
  EXPECT_THAT(pointwise("x(i) / x(N - 1 - i)", i32, {-7, 1, -0x1p31, -1, 0, 2}),
              are({-4, 0, -0x1p31, 0, 0, -1}));
  EXPECT_THAT(pointwise("x(i) % x(N - 1 - i)", i32, {-7, 1, 0, 2}), are({1, 0, 0, -5}));
  EXPECT_EQ(result_of("size N; input x: u8[N]; index i < N; y(i) = x(N - 1 - i); output y",
                      {filled(u8, {70}, 1)})
                .type(),
            u8);
}

TEST(Integers, ProductsOfSizesCanBeLarge) {
  const Array x(u8, {200000});
  EXPECT_THAT(numbers_in(result_of(
                  "size N; input x: u8[N]; y() = N * N * N / 1000000000000000; output y", {x})),
              are({8}));
  EXPECT_EQ(
      numbers_in(result_of(
          "size N; input x: u8[N]; index i < N; y(i) = i * N * N % 1000000000000037; output y",
          {x}))[25001],
      39999999963);
}

TEST(Floats, OnlyASumSkipsAMaskedFactor) {
  const Array x = array_of(f32, {1, 21}, [](std::int64_t n) { return n == 20 ? kNan : 0; });
  EXPECT_THAT(of_rows("any(j, where(j < 3, 1.0, 0.0) * X(i, j))", x), are({1}));
}

TEST(Reads, AGuardReachesIntoAScan) {
  EXPECT_THAT(pointwise("where(i < N - 1, cumsum(i, x(i + 1)), -1)", f32, {1, 2, 3}),
              are({2, 5, -1}));
  EXPECT_THAT(
      pointwise("where(i > 0 && N > 5, cumsum(i, x(i + N)), 7) + where(i > 0, cumsum(i, x(i)), 0)",
                f32, {1, 2, 3}),
      are({7, 10, 13}));
}

// Walked as trees, these would take a time that doubles with every step.
TEST(Reads, ALoadedLengthOfAnyTypeGuardsAScan) {
  const Array id = array_of(i32, {20}, [](std::int64_t n) { return n < 3 ? n : -1; });
  for (const DType type : {i32, i64}) {
    Numbers expected = {1, 3, 7};
    expected.resize(20);
    const Array y =
        result_of("input X: f32[3]; input id: i32[20]; input L: " + std::string(to_string(type)) +
                      "[]; index i < 20;"
                      "Y(i) = where(i < L(), cumsum(i, X(id(i))), 0); output Y",
                  {array_of(f32, {3}, Numbers{1, 2, 4}), id, filled(type, {}, 3)});
    EXPECT_THAT(numbers_in(y), are(expected));
  }
}

TEST(Reads, LongChainsOfGuardsAndPositionsCompile) {
  for (const char* step :
       {"where(P(i) > 2, P(i) * 0.5, P(i) + 1)", "where(x(i) > STEP - 20, P(i) - 2, P(i) + 1)",
        "max(P(min(i + 1, N - 1)), P(max(i - 1, 0)) - 1)", "P((i * 3 + i / 2) % N) + 1"}) {
    std::string text = "size N; input x: f32[N]; index i < N; t0(i) = where(i > 0, x(i - 1), 0);";
    for (int n = 1; n <= 30; ++n) {
      text += replaced(replaced("tSTEP(i) = " + std::string(step), "STEP", std::to_string(n)), "P(",
                       "t" + std::to_string(n - 1) + "(") +
              ";";
    }
    const Program program = program_from(text + "output t30");
    EXPECT_EQ(mismatch(kernel_for(program), program, {small_integers(f32, {77})}, Values{77}), "")
        << step;
  }
}

TEST(Integers, NarrowProductsAreExact) {
  const auto wide_range = [](std::int64_t n) { return static_cast<double>(n * 37 % 256 - 128); };
  EXPECT_EQ(against_interpreter(
                replaced(sample("matmul"), "f32", "i8"),
                {array_of(i8, {19, 300}, wide_range), array_of(i8, {300, 23}, wide_range)},
                {19, 300, 23}),
            "");
  EXPECT_EQ(
      against_interpreter(replaced(sample("matmul"), "f32", "bf16"),
                          {small_integers(bf16, {72, 136}), small_integers(bf16, {136, 40}, 1)},
                          {72, 136, 40}),
      "");
  EXPECT_EQ(against_interpreter(
                "input W: u8[11, 48]; input S: f32[11, 3]; input x: f32[96]; index i < 11, k < 96;"
                "y(i) = sum(k, (((W(i, k / 2) >> (4 * (k % 2))) & 15) - 8) * S(i, k / 32) * x(k)); "
                "output y",
                {array_of(u8, {11, 48}, [&](std::int64_t n) { return wide_range(n) + 128; }),
                 fractions(f32, {11, 3}), fractions(f32, {96}, 1)},
                {}),
            "");
}

TEST(Integers, PairedTermsAreExactAtTheEndsOfTheirRange) {
  const auto product = [](const std::string& a, const std::string& b, const std::string& value) {
    return "size M, K, N; input A: " + a + "; input B: " + b +
           "; index i < M, j < N, k < K; C(i, j) = " + value + "; output C";
  };
  const auto extremes = [](double low, double high) {
    return [=](std::int64_t n) { return n % 7 < 5 ? low : n % 7 == 5 ? high : 3; };
  };
  for (const std::int64_t k : {8, 37, 4099}) {
    EXPECT_EQ(against_interpreter(
                  product("i16[M, K]", "i16[N, K]", "cast(i32, sum(k, A(i, k) * B(j, k)))"),
                  {array_of(i16, {7, k}, extremes(-32768, 32767)),
                   array_of(i16, {41, k}, extremes(-32768, 32767))},
                  {7, k, 41}),
              "");
    EXPECT_EQ(
        against_interpreter(
            product("u8[M, K]", "i8[K, N]", "sum(k, (A(i, k) - 3) * B(k, j))"),
            {array_of(u8, {1, k}, extremes(255, 0)), array_of(i8, {k, 19}, extremes(-128, 127))},
            {1, k, 19}),
        "");
  }
  // One term fits a run of a wide sum, but two would overflow it.
  EXPECT_THAT(numbers_in(result_of("size K; input a: u8[K]; input b: u8[K]; index j < 2, k < K;"
                                   "c(j) = sum(k, (a(k) * 5) * (b(k) * 6)); output c",
                                   {filled(u8, {40000}, 255), filled(u8, {40000}, 255)})),
              are({40000.0 * 255 * 255 * 30, 40000.0 * 255 * 255 * 30}));
  EXPECT_THAT(Lowered(program_from(sample("matmul_int8"))).text(), HasSubstr("dot(A.packed"));
}

TEST(Reads, LookingAheadForGatheredRowsStaysInsideTheIndices) {
  for (const std::int64_t length : {0, 1, 13}) {
    const Values sizes = {3000, 128, 3, length};
    const auto ids = array_of(i64, {3, length}, [](std::int64_t n) { return n * 997 % 3000; });
    EXPECT_EQ(against_interpreter(
                  sample("embedding_bag"),
                  {small_integers(f32, {3000, 128}), ids, small_integers(f32, {3, length})}, sizes),
              "");
  }
}

TEST(Reads, GuardsKeepThemInside) {
  EXPECT_THAT(pointwise("where(i > 0, x(i - 1), 0) + x(clamp(i + 1, 0, N - 1))", f32, {1, 10, 100}),
              are({10, 101, 110}));
  EXPECT_THAT(pointwise("i > 0 && x(i - 1) > 0", f32, {1, -1, 1}), are({0, 1, 0}));
  EXPECT_EQ(against_interpreter(sample("conv"),
                                {small_integers(f32, {2, 9, 11, 5}),
                                 small_integers(f32, {3, 3, 5, 7}, 1), small_integers(f32, {7}, 2)},
                                {2, 9, 11, 5, 7}),
            "");
}

TEST(Reads, SparseRowsAndGathers) {
  const std::string sparse =
      "size R, Z, N; input start: i64[R + 1]; input column: i32[Z]; input value: f32[Z]; input x: "
      "f32[N]; index r < R, z < Z;"
      "y(r) = sum(z, where(start(r) <= z && z < start(r + 1), value(z) * x(column(z)), 0)); output "
      "y";
  const Array column = array_of(i32, {5}, Numbers{0, 2, 1, 1, 2});
  const Array value = array_of(f32, {5}, Numbers{1, 2, 3, 4, 5});
  const Array x = array_of(f32, {3}, Numbers{1, 10, 100});
  EXPECT_THAT(
      numbers_in(result_of(sparse, {array_of(i64, {4}, Numbers{0, 2, 2, 5}), column, value, x})),
      are({201, 0, 570}));
  EXPECT_THAT(numbers_in(result_of(
                  sparse, {array_of(i64, {3}, Numbers{-0x1p63, 2, 0x1p63}), column, value, x})),
              are({201, 570}));

  const std::string gather =
      "size V, T; input Table: f32[V]; input id: i32[T]; index t < T; y(t) = Table(id(t)); output "
      "y";
  EXPECT_THAT(numbers_in(result_of(gather, {x, column})), are({1, 100, 10, 10, 100}));
  for (const double outside : {3, -1}) {
    EXPECT_THAT(thrown(ErrorCode::out_of_bounds,
                       [&] { result_of(gather, {x, array_of(i32, {2}, Numbers{0, outside})}); }),
                HasSubstr("Table"));
  }
}

TEST(Reads, ACheckedReadIsSharedByTheGuardsOfACombiner) {
  const Lowered lowered(
      program_from("input X: f32[3, 9]; input at: i8[50]; index i < 50, j < 9; y(i) = argmin(j, "
                   "X(at(i), j)); output y"));
  EXPECT_EQ(graph::find_all(ir::Op::require, lowered.compute("y").expressions()).size(), 1);
}

TEST(Reads, AMaskedVectorOfWideLanesStopsAtTheEnd) {
  const Program program = program_from(
      "input X: i64[3, 2, 11]; input at: i16[4]; index i < 4, j < 11; y(i, j) = 0.5 * X(at(i), 1, "
      "j); output y");
  const GuardedArray x(i64, {3, 2, 11}, 0, true);
  const Kernel kernel = kernel_for(
      program,
      {.schedule = parse_schedule("kiln schedule 1\ny.vectorize(j).tile(j, 16).tile(i, 4)")});
  EXPECT_THAT(numbers_in(call(kernel, program, {x.buffer(), filled(i16, {4}, 2)})[0]),
              are(Numbers(44, -0.5)));
}

TEST(Reads, MistakesNameTheirCause) {
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [] { pointwise("x(i + 1)", f32, {1, 2}); }),
              HasSubstr("x"));
  EXPECT_THAT(
      thrown(ErrorCode::out_of_bounds, [] { pointwise("where(i > 0, x(i + 1), 0)", f32, {1, 2}); }),
      HasSubstr("x"));
  EXPECT_THAT(thrown(ErrorCode::argument,
                     [] { result_of(sample("matmul"), {Array(f32, {5, 6}), Array(f32, {8, 7})}); }),
              AllOf(HasSubstr("K"), HasSubstr("6"), HasSubstr("8")));
}

TEST(Reads, OffsetsPassTwoToThe31) {
  // Untouched pages of an array cost nothing.
  const std::int64_t width = (std::int64_t{1} << 30) + 7;
  Array x(u8, {3, width});
  x.values<std::uint8_t>()[2 * width + 5] = 9;
  const Array at = array_of(i32, {2}, Numbers{2, 0});
  EXPECT_THAT(numbers_in(result_of("size W; input X: u8[3, W]; input at: i32[2]; index i < 2; y(i) "
                                   "= X(at(i), 5) + X(2 - i, 5); output y",
                                   {x, at})),
              are({18, 0}));
}

TEST(Writes, ScattersAndScans) {
  EXPECT_THAT(numbers_in(result_of("size N; input x: u8[N]; index i < N, b < 3; zero(b) = 0; count "
                                   "= scatter_add(zero, {x(i)}, 1); output count",
                                   {array_of(u8, {10007}, [](std::int64_t n) { return n % 3; })})),
              are({3336, 3336, 3335}));
  EXPECT_EQ(
      against_interpreter("size N; input x: f32[N]; index i < N; y(i) = cumsum(i, x(i)); output y",
                          {small_integers(f32, {5003})}, {5003}),
      "");
}

TEST(Writes, TheCopiesOfASplitScatterChangeNothingByThemselves) {
  const auto split = [](const std::string& kind, DType type, const Numbers& base,
                        const Numbers& x) {
    const std::string name(to_string(type));
    const Program program =
        program_from("size N; input base: " + name + "[3]; input x: " + name +
                     "[N]; index i < N; y = " + kind + "(base, {i % 2}, x(i)); output y");
    const Kernel kernel =
        kernel_for(program, {.schedule = parse_schedule("kiln schedule 1\ny.split(i, 3)")});
    return numbers_in(
        call(kernel, program, {array_of(type, {3}, base), array_of(type, {x.size()}, x)}).at(0));
  };
  const Numbers sums = split("scatter_add", f32, {10, 20, -0.0}, {1, 2, 3, 4, 5});
  EXPECT_THAT(sums, are({19, 26, 0}));
  EXPECT_TRUE(std::signbit(sums[2]));
  EXPECT_THAT(split("scatter_add", u8, {200, 0, 7}, {100, 1, 100, 1}), are({144, 2, 7}));
  EXPECT_THAT(split("scatter_max", f16, {-9, 1, -kInf}, {-3, kNan, -2, 5}), are({-2, kNan, -kInf}));
  EXPECT_THAT(split("scatter_min", i8, {9, -5, 127}, {8}), are({8, -5, 127}));
  EXPECT_EQ(Lowered(program_from(sample("histogram"))).outline(),
            "Counts.base Counts.parts parallel part { Counts } Counts");
}

TEST(Writes, AScatterCanBeSplitAlongAnAxisThatCouldBeParallel) {
  const Program program = program_from(
      "size N; input base: f32[N, 2]; input x: f32[N]; index i < N;"
      "y = scatter_add(base, {i, 1}, x(i)); output y");
  const auto scheduled = [&](const std::string& verbs) {
    return kernel_for(program,
                      {.schedule = parse_schedule("kiln schedule 1\ny." + verbs), .threads = 2});
  };
  const std::vector<Array> outputs =
      call(scheduled("split(i, 2).block(i, 1)"), program,
           {array_of(f32, {3, 2}, Numbers(6, 1)), array_of(f32, {3}, Numbers{1, 2, 3})});
  EXPECT_THAT(numbers_in(outputs.at(0)), are({1, 2, 1, 3, 1, 4}));
  EXPECT_THAT(thrown(ErrorCode::schedule, [&] { scheduled("split(i, 2).parallel(i)"); }),
              ::testing::HasSubstr("i is split"));
}

TEST(Writes, AScatterInPlaceMakesNoCopiesOfATensorOfAnySize) {
  const Program program = program_from(
      "size N = 100000, M = 256; input base: f32[M]; input at: i32[N]; index i < N;"
      "y = scatter_add(base, {at(i)}, 1); output y in base");
  const Kernel kernel = kernel_for(program, {.threads = 2});
  EXPECT_EQ(kernel.workspace_bytes({Array(f32, {1000}), Array(i32, {4})}), 0U);
}

TEST(Writes, NoLoopIsBoundedByAnInputThatHasBeenOverwritten) {
  const Program program = program_from(
      "input X: f32[2, 64]; input L: i64[2]; index i < 2, k < 64;"
      "T(i, k) = where(k < L(i), X(i, k), 0); Next(i) = L(i) - 64; S(i) = sum(k, T(i, k));"
      "output T, Next in L, S");
  const Kernel kernel =
      kernel_for(program, {.schedule = parse_schedule("T.in_memory()\nNext.in_memory()")});
  const std::vector<Array> outputs =
      call(kernel, program, {filled(f32, {2, 64}, 1), array_of(i64, {2}, Numbers{64, 20})});
  EXPECT_THAT(numbers_in(outputs.at(2)), are({64, 20}));
}

TEST(Writes, AnOutputInPlaceMeansWhatItWouldElsewhere) {
  const auto in_place = [](const std::string& definition) {
    Array x = array_of(f32, {40}, [](std::int64_t n) { return n; });
    kernel_for(program_from("size N; input x: f32[N]; index i < N; " + definition +
                            "; output y in x"))({x}, {x});
    const Numbers y = numbers_in(x);
    return Numbers{y[0], y[1], y[39]};
  };
  EXPECT_THAT(in_place("y(i) = x(N - 1 - i)"), are({39, 38, 0}));
  EXPECT_THAT(in_place("y(i) = x(i) + x(1)"), are({1, 2, 40}));
  EXPECT_THAT(in_place("y = scatter(x, {1}, 7)"), are({0, 7, 39}));
  EXPECT_THAT(in_place("y = scatter(x, {N - 1 - i}, x(i))"), are({39, 38, 0}));
}

}  // namespace
}  // namespace kiln::testing
