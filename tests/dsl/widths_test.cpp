// Floats with no width of their own, and the other rules that keep a type from losing a value.

#include <gmock/gmock.h>
#include <kiln/grad.h>
#include <kiln/operations.h>

#include <cmath>
#include <numbers>

#include "dsl/ir_of.h"
#include "tests/common/thrown.h"
#include "tests/dsl/evaluate.h"

namespace kiln::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// One output of a program, which must also parse back from its text.
Numbers output_of(const Program& program, const std::vector<Numbers>& inputs, int output = 0) {
  EXPECT_TRUE(parse(to_string(program)) == program) << to_string(program);
  return Evaluation(program, inputs).output(output);
}

Numbers output_of(const Tensor& x, const Numbers& values, const Tensor& result) {
  return output_of(Program({x}, {result}), {values});
}

// Of a program that defines `y` from three f64 ones, the bytes 1, 2, 3 and the f32 1, 1, 1.
Numbers last_of(const std::string& definitions) {
  const Program program =
      program_of("size N = 3;input x: f64[N], b: u8[N], f: f32[N];index i < N, k < N;" +
                 definitions + ";output y");
  return {output_of(program, {{1, 1, 1}, {1, 2, 3}, {1, 1, 1}}).back()};
}

double as_f32(double value) { return static_cast<float>(value); }

TEST(Widths, AFloatWithNoFloatInputIsF64WhereItMeetsOne) {
  const std::vector<std::pair<std::string, double>> cases = {
      {"w(i) = cos(6.283185307179586 * i / N);y(i) = x(i) * w(i)",
       std::cos(4 * std::numbers::pi / 3)},
      {"dx() = 1.0 / N;y(i) = x(i) * dx()", 1.0 / 3},
      {"w(i) = where(x(i) > 0, 0.1, 0.2);y(i) = x(i) * w(i)", 0.1},
      {"w(i) = b(i) * 0.1;v(i) = w(i) + 0.2;y(i) = x(i) * v(i)", (3 * 0.1) + 0.2},
      {"y(i) = x(i) * (b(i) / 2 * 0.1)", 0.1},
      {"w(i) = sqrt(b(i));y(i) = where(i > 0, w(i), x(i))", std::numbers::sqrt3},
      {"w(i) = 0.1 * i;y(i) = cast(f64, w(i))", 0.2},
      {"w(i) = 0.1;s() = sum(k, w(k));y(i) = x(i) * s()", 0.3},
      {"w(i) = cumsum(i, 0.1 * b(i));y(i) = x(i) * w(i)", 0.6},
      {"w(i) = scan(i, {0.1}, {0}, (p, q) -> {p[0] + q[0]})[0];y(i) = x(i) * w(i)", 0.3},
      {"y(i) = x(i) * reduce(k, {1 + 1e-10 * k}, {0}, (p, q) -> "
       "{where(p[0] < q[0], q[0], p[0])})[0]",
       1 + 2e-10},
      {"z(i) = 0.0;h = scatter_add(z, {2}, 0.1 * b(k));y(i) = x(i) * h(i)", 0.6},
      {"z(i) = 0.1;y = scatter_add(z, {2}, x(k) / 10)", 0.4},
      {"w(i) = 0.1;y = scatter(x, {i}, w(i))", 0.1},
  };
  for (const auto& [text, wanted] : cases) {
    EXPECT_THAT(last_of(text), ElementsAre(DoubleNear(wanted, 1e-15))) << text;
  }
}

TEST(Widths, ACastOrAFloatInputFixesOne) {
  for (const std::string text :
       {"w(i) = cast(f32, 0.1);y(i) = x(i) * w(i)", "w(i) = 0.1 * f(i);y(i) = x(i) * w(i)",
        "w(i) = 0.1;y(i) = x(i) * cast(f32, w(i))", "y(i) = 0.1",
        "z(i) = 0.1;h = scatter(z, {0}, f(0));y(i) = x(i) * h(i)",
        "y(i) = x(i) * reduce(k, {0.1}, {0}, (p, q) -> {cast(f32, max(p[0], q[0]))})[0]"}) {
    EXPECT_THAT(last_of(text), ElementsAre(as_f32(0.1))) << text;
  }
}

TEST(Widths, ReadAtBothItIsTwoTensors) {
  const Program program = program_of(
      "input x: f64[2];index i < 2;v(i) = 0.1;w(i) = v(i);y(i) = x(i) * w(i);output y, w");
  EXPECT_THAT(output_of(program, {{1, 1}}, 0), Each(0.1));
  EXPECT_THAT(output_of(program, {{1, 1}}, 1), Each(as_f32(0.1)));
  std::vector<std::string> tensors;
  for (const ir::TensorInfo& tensor : ir::ir_of(program)->tensors) {
    tensors.push_back(tensor.name + ":" + std::string(to_string(tensor.type)));
  }
  EXPECT_THAT(tensors, ElementsAre("x:f64", "v:f32", "v_f64:f64", "w:f32", "w_f64:f64", "y:f64"));
}

TEST(Widths, AProgramOfF32IsAsIfEachHadACast) {
  const auto fingerprint = [](const std::string& cast) {
    return ir::fingerprint(
        *ir::ir_of(program_of("size N;input x: f32[N], b: u8[N];index i < N;w(i) = " + cast +
                              "(cos(0.1 * i) * b(i)));y(i) = x(i) * w(i);output y, w")));
  };
  EXPECT_EQ(fingerprint("("), fingerprint("cast(f32, "));
}

TEST(Widths, PassThroughWholeTensorOperations) {
  const Tensor x = input("x", f64, {1});
  const Index i("i", 3);
  Tensor w("w");
  w(i) = 0.1;
  Tensor bytes("bytes");
  bytes(i) = cast(u8, i == 0);
  const auto first = [&](const Tensor& t) { return output_of(x, {1}, t * x).front(); };
  EXPECT_EQ(first(w * 3), 0.1 * 3);
  EXPECT_EQ(first(amax(concat({w, w}))), 0.1);
  EXPECT_EQ(first(pad(w, {{1, 0}}, {.value = 0.7})), 0.7);
  EXPECT_EQ(first(max_pool2d(reshape(w, {1, 3, 1, 1}), 3, {.padding = 1})), 0.1);
  EXPECT_EQ(first(softmax(w)), 1.0 / 3);
  EXPECT_EQ(first(mean(bytes)), 1.0 / 3);
  EXPECT_EQ(first(dequantize(bytes, 0.1)), 0.1);
}

TEST(Widths, ReachGradients) {
  const Tensor x = input("x", f64, {2});
  const Index i("i", 2);
  Tensor w("w");
  w(i) = 0.1 * (i + 1);
  const Tensor y = x * w;
  EXPECT_THAT(output_of(x, {5, 6}, grad(sum(y), {x})[0]), ElementsAre(0.1, 0.2));
  const Program both = value_and_grad(Program({x}, {y, w}));
  EXPECT_THAT(output_of(both, {{5, 6}, {1, 1}, {1, 1}}, 1), ElementsAre(as_f32(0.1), as_f32(0.2)));
  EXPECT_THAT(output_of(both, {{5, 6}, {1, 1}, {1, 1}}, 2), ElementsAre(0.1, 0.2));
}

TEST(NarrowTypes, ALiteralIsRoundedToTheFloatThatItIsComparedWith) {
  for (const std::string type : {"f16", "bf16"}) {
    const auto truth = [&](const std::string& text) {
      const Program program =
          program_of("input h: " + type + "[1];index i < 1;y(i) = " + text + ";output y");
      return output_of(program, {{0.3}}).front() != 0;
    };
    for (const std::string text :
         {"h(i) == 0.3", "0.3 == h(i)", "h(i) <= 0.3 && h(i) >= 0.3", "h(i) * 1 != 0.3",
          "where(i > 0, h(i), 0.3) == 0.3", "h(i) == where(i > 0, 0.1, 0.3)"}) {
      EXPECT_TRUE(truth(text)) << type << ": " << text;
    }
    EXPECT_FALSE(truth("h(i) != 0.3 || h(i) < 0.3 || h(i) > 0.3")) << type;
  }
}

TEST(NarrowTypes, TheProductOfTwoU16IsI64) {
  const Tensor x = input("x", u16, {4});
  EXPECT_THAT(output_of(x, Numbers(4, 60000), matmul(x, x)), ElementsAre(14'400'000'000));
  EXPECT_THAT(output_of(x, Numbers(4, 60000), x * x), Each(3'600'000'000));
  EXPECT_EQ((x * cast(i16, x)).type(), i32);
}

TEST(WideIntegers, HaveStatisticsInF64) {
  Numbers ten;
  for (int n = 0; n < 10; ++n) ten.push_back(1'700'000'000 + n);
  for (const DType type : {i32, i64}) {
    const Tensor x = input("x", type, {10});
    EXPECT_THAT(output_of(x, ten, mean(x)), ElementsAre(1'700'000'004.5));
    EXPECT_THAT(output_of(x, ten, var(x)), ElementsAre(8.25));
    EXPECT_THAT(output_of(x, ten, avg_pool2d(reshape(x, {1, 2, 5, 1}), {2, 5})),
                ElementsAre(1'700'000'004.5));
    EXPECT_NEAR(output_of(x, ten, layer_norm(x, {.eps = 0}))[9], 4.5 / std::sqrt(8.25), 1e-14);
    EXPECT_NEAR(output_of(x, ten, rms_norm(x))[9], ten[9] / 1'700'000'004.5, 1e-14);
    const Numbers weights = output_of(x, ten, softmax(x));
    EXPECT_NEAR(weights[9] / weights[8], std::numbers::e, 1e-14);
    EXPECT_EQ(output_of(x, ten, quantize(i32, x, 1.0)), ten);
  }
  const Tensor huge = input("x", i64, {4});
  EXPECT_THAT(output_of(huge, Numbers(4, 0x1p62), mean(huge)), ElementsAre(0x1p62));
  EXPECT_EQ(var(input("x", u16, {4})).type(), f32);
}

TEST(Constants, AreRefusedWhereTheTypeCannotHoldThem) {
  const auto padded = [](DType type, const Expr& value) {
    const Tensor x = input("x", type, {1});
    return output_of(x, {1}, pad(x, {{1, 0}}, {.value = value})).front();
  };
  const std::vector<std::pair<DType, Expr>> refused = {
      {u8, 300},    {u8, -1},   {u8, Expr(200) + 100}, {i32, 0.5},   {i32, std::nan("")},
      {i64, inf},   {f16, 1e5}, {f16, 70000},          {f32, 1e300}, {boolean, 2},
      {i64, 0x1p63}};
  for (const auto& entry : refused) {
    EXPECT_THAT(thrown(ErrorCode::program, [&] { padded(entry.first, entry.second); }),
                HasSubstr("cannot hold the value"));
  }
  EXPECT_THAT(thrown(ErrorCode::program, [&] { padded(u8, input("v", i32, {})()); }),
              HasSubstr("may not hold the value v()"));
  EXPECT_EQ(padded(u8, 255), 255);
  EXPECT_EQ(padded(u8, 2.0), 2);
  EXPECT_EQ(padded(u8, cast(u8, Expr(300))), 44);
  EXPECT_EQ(padded(f16, -inf), -inf);
  EXPECT_THAT(thrown(ErrorCode::program,
                     [] { program_of("input b: u8[2];y = scatter(b, {0}, 200 + 100);output y"); }),
              HasSubstr("300 does not fit in u8"));
}

}  // namespace
}  // namespace kiln::testing
