// u32, u64, bitcast and popcount, against C++'s own arithmetic.
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "tests/common/thrown.h"
#include "tests/numbers/on_each_device.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U64 kTop = U64{1} << 63;

Program over_scalars(const std::string& formula) {
  return program_from(
      "input a: u32[], w: u64[], s: i32[], c: i8[], b: u8[], f: f32[], h: f16[]; index i < 2;"
      "y(i) = " +
      formula + "; output y");
}

TEST(UnsignedTypes, FollowTheRulesOfPromotionAndPrintBack) {
  for (const auto& [formula, type] :
       std::vector<std::pair<std::string, DType>>{{"a() + a()", u32},
                                                  {"a() * 4294967295", u32},
                                                  {"a() + b()", u32},
                                                  {"-a()", u32},
                                                  {"a() + c()", i64},
                                                  {"a() + s()", i64},
                                                  {"a() + i", i64},
                                                  {"a() >> i", u32},
                                                  {"1 << a()", u32},
                                                  {"where(f(), a(), s())", i64},
                                                  {"w() + i", u64},
                                                  {"c() * w()", u64},
                                                  {"w() ^ 0xffffffffffffffff", u64},
                                                  {"w() * 0.5", f32},
                                                  {"sum(i, a())", i64},
                                                  {"sum(i, w())", u64},
                                                  {"max_over(i, a())", u32},
                                                  {"popcount(c())", i32},
                                                  {"popcount(w())", u64},
                                                  {"bitcast(u16, h())", u16},
                                                  {"bitcast(u64, pi)", u64},
                                                  {"random_normal(f64, w(), i)", f64}}) {
    const Program program = over_scalars(formula);
    EXPECT_EQ(program.outputs()[0].type, type) << formula;
    EXPECT_EQ(ir::fingerprint(*ir::ir_of(parse(to_string(program)))),
              ir::fingerprint(*ir::ir_of(program)))
        << formula;
  }
  const Tensor x = input("x", u32, {4});
  EXPECT_EQ(mean(x).type(), f64);
  EXPECT_EQ(amax(cast(u64, x)).type(), u64);
  EXPECT_THAT(to_string(Program({x}, {cast(u64, x) + ~U64{0}})), HasSubstr("18446744073709551615"));
}

TEST(UnsignedTypes, RefuseWhatDoesNotFit) {
  for (const auto& [formula, cause] : std::vector<std::pair<std::string, std::string>>{
           {"a() + 4294967296", "4294967296 does not fit in u32"},
           {"a() < -1", "-1 does not fit in u32"},
           {"i * 0x9e3779b97f4a7c15", "11400714819323198485 does not fit in i64"},
           {"w() + -(18446744073709551615)", "does not fit in i64"},
           {"bitcast(u64, f())", "f32 has 32 bits and u64 has 64"},
           {"bitcast(u8, f() > 0)", "bool"},
           {"bitcast(u32, f(), f())", "takes a type and 1 argument, not 2"},
           {"popcount(f())", "needs integers"},
           {"reduce(i, {a()}, {0}, (p, q) -> {cast(i32, p[0])})[0]", "the combiner gives i32"}}) {
    EXPECT_THAT(thrown(ErrorCode::program, [&, &text = formula] { over_scalars(text); }),
                HasSubstr(cause));
  }
  EXPECT_THAT(thrown(ErrorCode::program, [] { parse("constant c: u64[] = -1"); }),
              HasSubstr("cannot hold -1"));
  EXPECT_THAT(thrown(ErrorCode::program, [] { parse("size N\nindex i < popcount(N)"); }),
              HasSubstr("must be integer arithmetic on sizes"));
}

TEST(UnsignedTypes, ConvertOnTheHost) {
  const std::vector<U64> values = {~U64{0}, kTop + (U64{1} << 39) + 1};
  EXPECT_THAT(all_of<float>(Array::copy_of(values, f32)), ElementsAre(0x1p64F, 0x1.000002p63F));
  EXPECT_THAT(all_of<U64>(Array::copy_of(std::vector{-1.0, 0x1p63, 1e30}, u64)),
              ElementsAre(0, kTop, ~U64{0}));
}

class Unsigned : public OnEachDevice {
 protected:
  template <typename T>
  using Case = std::pair<std::string, std::function<U64(T, T)>>;

  // For each pair of edge values, as `a` and `b`.
  template <typename T>
  static void expect_as_in_cpp() {
    constexpr T kMost = ~T{0};
    constexpr int kWidth = 8 * sizeof(T);
    const auto from_float = [](double x) {
      return x <= 0 ? 0 : x >= static_cast<double>(kMost) ? kMost : T(x);
    };
    const std::vector<Case<T>> cases = {
        {"a + b", [](T a, T b) { return a + b; }},
        {"(a - b) / 2 + a * b % 7", [](T a, T b) { return (a - b) / 2 + a * b % 7; }},
        {"a / b", [](T a, T b) { return b == 0 ? 0 : a / b; }},
        {"a % b", [](T a, T b) { return b == 0 ? 0 : a % b; }},
        {fmt::format("a / {0} + a % {0}", kMost - 4),
         [](T a, T) { return a / (kMost - 4) + a % (kMost - 4); }},
        {"(a >> b) ^ (a << b)", [](T a, T b) { return (a >> b % kWidth) ^ (a << b % kWidth); }},
        {"max(a, b) - min(-a, b) + abs(a)",
         [](T a, T b) { return std::max(a, b) - std::min<T>(-a, b) + a; }},
        {"(a < b) + 2 * (a >= b + 1)", [](T a, T b) { return (a < b) + 2 * (a >= b + 1); }},
        {"popcount(a) + sign(b)", [](T a, T b) { return std::popcount(a) + (b != 0); }},
        {"bitcast(u32, cast(f32, a))", [](T a, T) { return std::bit_cast<U32>(float(a)); }},
        {"bitcast(u64, cast(f64, a))", [](T a, T) { return std::bit_cast<U64>(double(a)); }},
        {fmt::format("cast(u{}, cast(f32, a) * 1.5 - cast(f32, b))", kWidth),
         [&](T a, T b) { return from_float((float(a) * 1.5F) - float(b)); }},
        {fmt::format("cast(u{}, cast(f64, a) * 1.5 - cast(f64, b))", kWidth),
         [&](T a, T b) { return from_float((double(a) * 1.5) - double(b)); }}};
    const std::vector<T> edges = {
        0, 1, 2, 7, 33, 1000003, kMost / 3, kMost / 2, kMost / 2 + 1, kMost - 4, kMost};
    std::string text = fmt::format(
        "input X: u{}[11]; index i < 11, j < 11; let a = X(i), b = X(j);"
        "Narrow(j) = cast(bf16, b);",
        kWidth);
    for (std::size_t n = 0; n < cases.size(); ++n)
      text += fmt::format("Y{0}(i, j) = cast(u64, {1}); output Y{0};", n, cases[n].first);
    const std::vector<Array> outputs = run(program_from(text + "output Narrow"), {edges});
    for (std::size_t n = 0; n < cases.size(); ++n) {
      std::vector<U64> expected;
      for (const T a : edges) {
        for (const T b : edges) expected.push_back(cases[n].second(a, b));
      }
      EXPECT_EQ(all_of<U64>(outputs[n]), expected) << cases[n].first;
    }
  }
};

TEST_P(Unsigned, ArithmeticOnU32IsAsInCpp) { expect_as_in_cpp<U32>(); }
TEST_P(Unsigned, ArithmeticOnU64IsAsInCpp) { expect_as_in_cpp<U64>(); }

TEST_P(Unsigned, ReductionsAndScattersOrderTheTopBitLast) {
  std::vector<U64> x(100, 5);
  x[37] = ~U64{0} - 1;
  x[61] = kTop;
  const std::vector<Array> y =
      run(program_from(
              "input x: u64[100]; index i < 100, k < 0, b < 2; let low = cast(u32, x(i));"
              "Most() = max_over(i, x(i)); Least() = min_over(i, x(i)); At() = argmax(i, x(i));"
              "Sum() = sum(i, x(i)); None() = min_over(k, x(k)); Low() = max_over(i, low);"
              "Wide() = sum(i, low); Start(b) = cast(u64, 9); Short(b) = cast(u32, 9);"
              "Up = scatter_max(Start, {i % 2}, x(i)); Down = scatter_min(Start, {i % 2}, x(i));"
              "Count = scatter_add(Short, {i % 2}, low); Top = scatter_max(Short, {i % 2}, low);"
              "output Most, Least, At, Sum, None, Low, Wide, Up, Down, Count, Top"),
          {x});
  EXPECT_THAT(all_of<U64>(y[0]), ElementsAre(x[37]));
  EXPECT_THAT(all_of<U64>(y[1]), ElementsAre(5));
  EXPECT_THAT(all_of<std::int64_t>(y[2]), ElementsAre(37));
  EXPECT_THAT(all_of<U64>(y[3]), ElementsAre(kTop + 488));
  EXPECT_THAT(all_of<U64>(y[4]), ElementsAre(~U64{0}));
  EXPECT_THAT(all_of<U32>(y[5]), ElementsAre(0xfffffffe));
  EXPECT_THAT(all_of<std::int64_t>(y[6]), ElementsAre(0xfffffffeLL + 490));
  EXPECT_THAT(all_of<U64>(y[7]), ElementsAre(9, x[37]));
  EXPECT_THAT(all_of<U64>(y[8]), ElementsAre(5, 5));
  EXPECT_THAT(all_of<U32>(y[9]), ElementsAre(259, 247));
  EXPECT_THAT(all_of<U32>(y[10]), ElementsAre(9, 0xfffffffe));
}

// Each would be wrong if a rule for signed or narrow values were applied to it.
TEST_P(Unsigned, TheIndexAlgebraLeavesThemAlone) {
  const std::vector<U64> x(40, (U64{1} << 40) + 1);
  const std::vector<Array> y =
      run(program_from("input x: u64[40]; index i < 40; constant top: u64[] = 0xfffffffffffffff0;"
                       "Kept(i) = cast(u64, i << 35);"
                       "Total() = cast(u64, sum(i, cast(i64, x(i))));"
                       "Below() = sum(i, where(cast(u64, i) < top(), 1, 0));"
                       "Masked() = sum(i, where(cast(u64, i - 3) < 10, x(i), 0));"
                       "Wrapped() = sum(i, cast(u32, cast(u8, x(i))) - 2);"
                       "Folded() = cast(f64, cast(u64, 0) - 1) + max(cast(u64, 1) << 63, 1);"
                       "Hashed(i) = x(cast(u32, i) * 2654435761 >> 27);"
                       "Signed(i) = cast(u32, abs(where(i > 0, 1, 0) - 2));"
                       "output Kept, Total, Below, Masked, Wrapped, Folded, Hashed, Signed"),
          {x});
  EXPECT_EQ(all_of<U64>(y[0])[39], U64{39} << 35);
  EXPECT_THAT(all_of<U64>(y[1]), ElementsAre(40 * x[0]));
  EXPECT_THAT(all_of<std::int64_t>(y[2]), ElementsAre(40));
  EXPECT_THAT(all_of<U64>(y[3]), ElementsAre(10 * x[0]));
  EXPECT_THAT(all_of<std::int64_t>(y[4]), ElementsAre(40 * 0xffffffffLL));
  EXPECT_THAT(all_of<double>(y[5]), ElementsAre(0x1.8p64));
  EXPECT_EQ(all_of<U32>(y[7])[1], 1);
}

TEST_P(Unsigned, BitcastAndPopcountKeepEveryBit) {
  const std::vector<U32> bits = {0x80000000, 0x3f800000, 0x7fa00001, 0xffffffff, 1};
  const std::vector<Array> y =
      run(program_from(
              "input f: f32[5], u: u32[5]; index i < 5;"
              "Bits(i) = bitcast(u32, f(i)); Floats(i) = bitcast(f32, u(i));"
              "Half(i) = cast(f32, bitcast(bf16, cast(u16, u(i) >> 16)));"
              "Ones(i) = popcount(cast(i8, u(i))) + popcount(bitcast(i32, u(i))) + popcount(-i);"
              "One() = bitcast(i64, 1.0); output Bits, Floats, Half, Ones, One"),
          {Buffer(static_cast<const void*>(bits.data()), f32, {5}), bits});
  EXPECT_EQ(all_of<U32>(y[0]), bits);
  EXPECT_EQ(std::bit_cast<U32>(all_of<float>(y[1])[0]), bits[0]);
  EXPECT_EQ(all_of<float>(y[2])[1], 1);
  EXPECT_THAT(all_of<std::int64_t>(y[3]), ElementsAre(1, 71, 74, 103, 64));
  EXPECT_THAT(all_of<std::int64_t>(y[4]), ElementsAre(0x3ff0000000000000));
}

KILN_ON_EACH_DEVICE(Unsigned);

}  // namespace
}  // namespace kiln::testing
