// Tensors with values, and those that are made from no others.

#include <gmock/gmock.h>
#include <kiln/constant.h>
#include <kiln/grad.h>
#include <kiln/operations.h>

#include <cmath>
#include <cstring>
#include <random>

#include "dsl/ir_of.h"
#include "dsl/syntax/printer.h"
#include "tests/common/thrown.h"
#include "tests/dsl/evaluate.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The declaration of K is on line 1.
Program copying(const std::string& declaration, const std::string& count = "2") {
  return program_of("constant K: " + declaration + ";index i < " + count + ";y(i) = K(i);output y");
}

Program doubling(const Tensor& constant) { return {{}, {constant + constant}}; }

TEST(Constants, AreReadLikeInputsButNeverPassed) {
  const Program program = program_of(
      "constant K: f32[2, 1 + 2] = [[1, 2.5, -3],;  [+0x10, .5e1, -0,],;], scale: f64[] = 2;"
      "constant unused: u8[1] = [1];input x: f32[2];index i < 2, j < 3;"
      "y(j) = scale() * sum(i, x(i) * K(i, j));output y");
  ASSERT_EQ(program.inputs().size(), 1);
  EXPECT_THAT(Evaluation(program, {{1, 10}}).output(), ElementsAre(322, 105, -6));
  EXPECT_THAT(to_string(program),
              HasSubstr("input x: f32[2]\nconstant scale: f64[] = 2\n"
                        "constant K: f32[2, 3] = [[1, 2.5, -3], [16, 5, -0]]\n"));
  EXPECT_TRUE(parse(to_string(program)) == program);
  EXPECT_EQ(constants_of(program).size(), 2);
}

TEST(Constants, LeaveTheWordFreeAsAName) {
  for (const char* text :
       {"input x: f32[3];index i < 3;constant(i) = x(i);output constant",
        "input constant: f32[3];y = scatter(constant, {0}, 1);output y in constant",
        "size inf;constant constant: f32[] = inf;index i < inf;y(i) = constant();output y"}) {
    const Program program = program_of(text);
    EXPECT_TRUE(parse(to_string(program)) == program) << text;
  }
}

TEST(Constants, CountForEqualityButNotForTheFingerprint) {
  const Program a = copying("f32[2] = [0, 1]");
  const Program b = copying("f32[2] = [-0, 1]");
  const Program passed = program_of("input const K: f32[2];index i < 2;y(i) = K(i);output y");
  EXPECT_FALSE(a == b);
  EXPECT_FALSE(a == passed);
  EXPECT_EQ(ir::fingerprint(*ir::ir_of(a)), ir::fingerprint(*ir::ir_of(b)));
  EXPECT_EQ(ir::fingerprint(*ir::ir_of(a)), ir::fingerprint(*ir::ir_of(passed)));
}

TEST(Constants, OfEveryTypeAndShapeParseBack) {
  std::mt19937 random(1);
  for (const DType type : {f64, f32, f16, bf16, i64, u64, i32, u32, i16, u16, i8, u8, boolean}) {
    for (const Dims& shape : {Dims(), Dims(0), Dims(3, 0, 2), Dims(1, 1), Dims(40, 1, 3, 17)}) {
      Array values(type, shape);
      auto* const bytes = static_cast<unsigned char*>(values.data());
      for (std::size_t n = 0; n < values.element_count() * size_of(type); ++n)
        bytes[n] = random() % (type == boolean ? 2 : 256);
      const Program program = doubling(constant("K", std::move(values)));
      EXPECT_TRUE(parse(to_string(program)) == program) << to_string(type) << to_string(shape);
    }
  }
  const Program ends = copying("i64[2] = [-9223372036854775808, 9223372036854775807]");
  EXPECT_TRUE(parse(to_string(ends)) == ends);
  EXPECT_THAT(to_string(copying("f16[3] = [-inf, nan, 65504]")), HasSubstr("[-inf, nan, 65504]"));
  EXPECT_THAT(to_string(copying("bool[2] = [1, false]")), HasSubstr("[true, false]"));
  EXPECT_NO_THROW(program_of("constant K: f32[2, 0] = [[], []];y() = 1;output y"));
}

TEST(Constants, WithWrongValuesAreRefused) {
  const std::vector<std::pair<const char*, const char*>> mistakes = {
      {"f32[2] = [1, 2, 3]", "1:22: this list has 3 items, but dimension 0 of K is 2"},
      {"f32[2, 2] = [[1, 2], [3]]", "1:34: this list has 1 item, but dimension 1 of K is 2"},
      {"f32[1099511627776] = []", "this list has 0 items"},
      {"u8[2] = [1, 256]", "1:25: K is u8, which cannot hold 256"},
      {"u8[2] = [1, -1]", "cannot hold -1"},
      {"i32[2] = [1, 2.0]", "cannot hold 2.0"},
      {"i32[2] = [1, nan]", "cannot hold nan"},
      {"bool[2] = [1, 2]", "cannot hold 2"},
      {"f16[2] = [1, -1e9]", "cannot hold -1e9"},
      {"f32[-1] = []", "must be numbers from 0 up, not -1"},
      {"f32[2]", "the constant K has no values"}};
  for (const auto& [declaration, message] : mistakes)
    EXPECT_THAT(thrown(ErrorCode::program, [&] { copying(declaration); }), HasSubstr(message));
  const std::vector<std::pair<const char*, const char*>> misspellings = {
      {"f32[2, 1] = [1, 2]", "expected '[' for dimension 1 of K, found '1'"},
      {"f32[2] = [[1], [2]]", "expected a number, found '['"},
      {"f32[2] = [1 2]", "expected ',' or ']'"},
      {"f32[2] = [1,, 2]", "expected a number"},
      {"f32[2] = [1 / 3, 2]", "expected ',' or ']', found '/'"}};
  for (const auto& [declaration, message] : misspellings)
    EXPECT_THAT(thrown(ErrorCode::syntax, [&] { copying(declaration); }), HasSubstr(message));
  EXPECT_THAT(thrown(ErrorCode::program, [] { program_of("size N = 1;constant K: f32[N] = [1]"); }),
              HasSubstr("must be numbers from 0 up, not N"));
}

TEST(Constants, AreNeitherInputsNorOutputs) {
  const Tensor k = constant("K", std::vector<float>{1, 2});
  EXPECT_THAT(thrown(ErrorCode::program, [&] { Program({k}, {k + 1}); }), HasSubstr("a constant"));
  EXPECT_THAT(thrown(ErrorCode::program, [&] { Program({}, {k}); }), HasSubstr("is a constant"));
  EXPECT_THAT(thrown(ErrorCode::program, [&] { grad(sum(k), {k}); }), HasSubstr("only inputs"));
  EXPECT_THAT(thrown(ErrorCode::program, [] { constant("K", std::shared_ptr<const Array>()); }),
              HasSubstr("is null"));
}

TEST(Constants, CopyOnlyAView) {
  std::vector<float> values = {1, 2, 3, 4};
  const Tensor turned = constant("K", Buffer(values.data(), {2, 2}, {.strides = {1, 2}}));
  values[0] = 100;
  EXPECT_THAT(Evaluation(doubling(turned), {}).output(), ElementsAre(2, 6, 4, 8));

  Array array(f32, {2});
  const void* const memory = array.data();
  const Program program = doubling(constant("K", std::move(array)));
  EXPECT_EQ(constants_of(program)[0].values->data(), memory);
  EXPECT_EQ(
      constants_of(doubling(constant("L", constants_of(program)[0].values)))[0].values->data(),
      memory);
}

TEST(Constants, ThatAreLargeAreLeftOutOfTheText) {
  const Tensor large = constant("K", Array(u8, {ast::kMostPrintedValues}));
  const Program program({}, {sum(large) * constant("K", std::vector<float>{1, 2})});
  const std::string text = to_string(program);
  EXPECT_THAT(text, HasSubstr("constant K: u8[1048576]  # values left out\n"
                              "constant K_2: f32[2] = [1, 2]\n"));
  EXPECT_TRUE(parse(text, "<text>", constants_of(program)) == program);
  EXPECT_THAT(thrown(ErrorCode::program, [&] { parse(text); }), HasSubstr("K has no values"));
  EXPECT_THAT(thrown(ErrorCode::program,
                     [&] { parse(text, "", {{"K", constants_of(program)[1].values}}); }),
              HasSubstr("K is u8[1048576], but the values given for it are f32[2]"));
}

TEST(Constants, PassToGradients) {
  const Tensor x = input("x", f32, {2});
  const Tensor picked = take(x, constant("at", std::vector<std::int32_t>{1, 1, 0}));
  const Tensor loss = sum(picked * picked * constant("w", std::vector<float>{1, 10, 100}));
  const Program program({x}, {loss});
  EXPECT_THAT(Evaluation(grad(program), {{3, 5}, {1}}).output(), ElementsAre(600, 110));
  EXPECT_THAT(Evaluation(Program({x}, grad(loss, {x})), {{3, 5}}).output(), ElementsAre(600, 110));

  const auto [forward, backward] = forward_and_backward(program);
  EXPECT_EQ(forward.outputs().size(), 1);
  EXPECT_THAT(Evaluation(backward, {{3, 5}, {1}}).output(), ElementsAre(600, 110));
  EXPECT_EQ(constants_of(backward).size(), 2);
}

TEST(Creating, CountsAndFills) {
  const Size n("N", 7);
  const auto values = [](const Tensor& tensor) { return Evaluation({{}, {tensor}}, {}).output(); };
  EXPECT_THAT(values(arange(3)), ElementsAre(0, 1, 2));
  EXPECT_THAT(values(arange(2, n, 2)), ElementsAre(2, 4, 6));
  EXPECT_THAT(values(arange(n, -2, -4)), ElementsAre(7, 3, -1));
  EXPECT_THAT(values(arange(n, 3)), IsEmpty());
  EXPECT_THAT(values(full({1, n - 5}, 0.5)), ElementsAre(0.5, 0.5));
  EXPECT_EQ(arange(n).type(), i64);
  EXPECT_EQ(full({}, cast(f16, 1)).type(), f16);
  EXPECT_NO_THROW(arange(n) + input("x", f32, {n}));
  EXPECT_THAT(thrown(ErrorCode::program, [] { arange(0, 3, 0); }), HasSubstr("the step is 0"));
  EXPECT_THAT(thrown(ErrorCode::program, [] { arange(1.5); }), HasSubstr("integer arithmetic"));
}

}  // namespace
}  // namespace kiln::testing
