// The gradient of an f16 or bf16 value is rounded to that type, and so is that of a product of two.

#include <gmock/gmock.h>

#include "dsl/ir_of.h"
#include "graph/contraction.h"
#include "graph/guarded_products.h"
#include "graph/normalise.h"
#include "tests/gradient/check.h"

namespace kiln::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::SizeIs;

// Neither f16 nor bf16 can tell it from 1.
constexpr double kNearlyOne = 1 + 0x1p-12;

// For two elements that are 1, with these seeds.
Numbers slopes(const std::string& definitions, const Numbers& seeds) {
  const Program program = program_from("index i < 2, k < 2;" + definitions + "; output y");
  const Array x = array_of(program.inputs()[0].type, {2}, {1, 1});
  return numbers_in(interpret(grad(program), {x, array_of(f32, {2}, seeds)})[0]);
}

// Of the factors of each matrix product.
std::vector<DType> factor_types(const Program& program) {
  const auto source = ir::ir_of(program);
  std::vector<ir::Expr> sizes(source->sizes.size());
  for (int n = 0; n < std::ssize(sizes); ++n) sizes[n] = ir::size(n);
  std::vector<DType> types;
  for (const graph::Stage& stage : graph::relax_guards(graph::normalise(source, sizes)).stages) {
    if (!graph::reuses_operands(stage, 8)) continue;
    const auto product = graph::product_in(graph::unguarded(stage.elements().at(0)));
    if (product) types.insert(types.end(), {product->left.type, product->right.type});
  }
  return types;
}

TEST(GradientType, IsThatOfTheValue) {
  for (const std::string type : {"f16", "bf16"}) {
    const auto narrow = [&](const std::string& text) {
      return slopes("input x: f32[2];" + replaced(text, "narrow", type), {kNearlyOne, 3});
    };
    EXPECT_THAT(narrow("h(i) = cast(narrow, x(i)); y(i) = 2 * h(i)"), ElementsAre(2, 6));
    EXPECT_THAT(narrow("y(i) = where(x(i) > 0, 2 * cast(narrow, x(i)), 0)"), ElementsAre(2, 6));
    EXPECT_THAT(narrow("h(i) = cast(narrow, x(i)); y(i) = h(i) + x(i)"),
                ElementsAre(1 + kNearlyOne, 6));
  }
}

TEST(GradientType, IsSummedBeforeItIsRounded) {
  EXPECT_THAT(slopes("input x: f32[2]; h(i) = cast(bf16, x(i)); y(i) = h(0) * 1", {kNearlyOne, -1}),
              ElementsAre(0x1p-12, 0));
}

TEST(GradientType, OfAProductThatStaysWideIsNotRounded) {
  EXPECT_THAT(factor_types(grad(program_from(replaced(sample("matmul"), "f32", "bf16")))),
              ElementsAre(f32, bf16, f32, bf16));
}

TEST(GradientType, BackwardProductsOfANarrowLayerHaveNarrowFactors) {
  for (const DType type : {f16, bf16}) {
    const Tensor x = input("x", type, {64, 32}), w = input("w", type, {32, 48});
    const Tensor b = input("b", type, {48});
    for (const Tensor& y : {matmul(x, w), gelu(matmul(x, w) + b), relu(matmul(x, w) + b)}) {
      const auto types =
          factor_types(forward_and_backward(Program({x, w, b}, {cast(type, y)})).backward);
      EXPECT_THAT(types, SizeIs(4));
      EXPECT_THAT(types, Each(type));
    }
  }
}

TEST(GradientType, BackwardProductsOfNarrowAttentionHaveNarrowFactors) {
  EXPECT_THAT(factor_types(value_and_grad(program_from(sample("attention_bf16")))), Each(bf16));
  for (const DType type : {f16, bf16}) {
    const Shape shape = {2, Size("T"), 64};
    const Tensor q = input("q", type, shape), k = input("k", type, shape);
    const Tensor v = input("v", type, shape), m = input("m", boolean, {Size("T"), Size("T")});
    for (const AttentionOptions& options : {AttentionOptions(), {.causal = true}, {.mask = m}}) {
      const Program program({q, k, v, m}, {attention(q, k, v, options)});
      // A guard that could not be relaxed would hide its product.
      const auto types = factor_types(forward_and_backward(program).backward);
      EXPECT_THAT(types, SizeIs(2 * 8));
      EXPECT_THAT(types, Each(type));
    }
  }
}

// Its one weight is 1 whatever the score is.
TEST(GradientType, AQueryThatSeesOneKeyHasNoSlope) {
  const Program program = grad(program_from(sample("attention_bf16")), {.inputs = {"Q"}});
  const SizeValues sizes = {{"Heads", 1}, {"T", 1}, {"D", 16}};
  const Arrays inputs = some_inputs(program, sizes);
  EXPECT_THAT(numbers_in(interpret(program, {inputs.begin(), inputs.end()}, sizes)[0]), Each(0));
}

}  // namespace
}  // namespace kiln::testing
