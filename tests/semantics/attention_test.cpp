// What the library's attention rules out has no effect, and costs nothing while it is finite.

#include <gmock/gmock.h>

#include <cmath>

#include "dsl/ir_of.h"
#include "graph/contraction.h"
#include "graph/guarded_products.h"
#include "graph/normalise.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;

const double kNan = std::nan("");

// With the mask as its last input, if it has a type.
Program attend(const Expr& queries, const Expr& keys, const Expr& depth, bool causal,
               std::optional<DType> mask_type, DType type = f32) {
  std::vector<Tensor> inputs = {input("Q", type, {queries, depth}), input("K", type, {keys, depth}),
                                input("V", type, {keys, depth})};
  AttentionOptions options{.causal = causal};
  if (mask_type) options.mask = inputs.emplace_back(input("M", *mask_type, {queries, keys}));
  return {inputs, {attention(inputs[0], inputs[1], inputs[2], options).named("O")}};
}

Array column(const Numbers& values) { return array_of(f32, {std::ssize(values), 1}, values); }

std::vector<Numbers> results(const Kernel& kernel, const Program& program,
                             const std::vector<Buffer>& inputs) {
  std::vector<Numbers> all;
  for (const Array& output : call(kernel, program, inputs)) all.push_back(numbers_in(output));
  return all;
}

std::vector<Numbers> results(const Program& program, const std::vector<Buffer>& inputs) {
  return results(kernel_for(program), program, inputs);
}

TEST(Attention, AValueThatIsRuledOutMayBeNan) {
  const Array ones = column({1, 1});
  const Array values = column({1, kNan});
  EXPECT_THAT(results(attend(1, 2, 1, false, boolean),
                      {column({1}), ones, values, array_of(boolean, {1, 2}, {1, 0})})[0],
              ElementsAre(1));
  EXPECT_THAT(results(attend(2, 2, 1, true, {}), {ones, ones, values})[0], ElementsAre(1, IsNan()));
}

TEST(Attention, AQueryThatSeesNoKeyGivesZeros) {
  const Array ones = column({1, 1});
  const Program masked = value_and_grad(attend(2, 2, 1, false, boolean));
  EXPECT_THAT(
      results(masked, {ones, ones, ones, array_of(boolean, {2, 2}, {1, 1, 0, 0}), column({1, 0})}),
      ElementsAre(ElementsAre(1, 0), Each(0), Each(0), ElementsAre(0.5, 0.5)));
  // With more queries than keys, the first come before all keys.
  const Program causal = attend(Size("T"), Size("S"), 1, true, {});
  EXPECT_THAT(results(causal, {column({1, 1, 1}), column({1}), column({7})})[0],
              ElementsAre(0, 0, 7));
}

TEST(Attention, NarrowValuesMeetProbabilitiesOfTheirOwnType) {
  for (const DType type : {f16, bf16}) {
    for (const bool causal : {false, true}) {
      const graph::Graph graph = graph::relax_guards(
          graph::normalise(ir::ir_of(attend(256, 256, 64, causal, {}, type)), {}));
      const graph::Stage& result = graph.stages.back();
      EXPECT_GE(result.running_max, 0);
      const auto product = graph::product_in(graph::unguarded(result.elements().at(0)));
      ASSERT_TRUE(product) << to_text(graph);
      EXPECT_EQ(product->left.type, type);
      EXPECT_EQ(product->right.type, type);
    }
    const Array ones = array_of(type, {2, 1}, {1, 1});
    EXPECT_THAT(results(attend(2, 2, 1, false, boolean, type),
                        {ones, ones, array_of(type, {2, 1}, {3, kNan}),
                         array_of(boolean, {2, 2}, {1, 0, 0, 0})})[0],
                ElementsAre(3, 0));
  }
}

// Whole tiles and ragged ones, and several blocks of keys.
constexpr std::int64_t kTokens = 150;
constexpr std::int64_t kDepth = 20;

Array with_rows(const Array& matrix, const std::function<bool(std::int64_t)>& is_replaced) {
  const Numbers numbers = numbers_in(matrix);
  const Numbers junk = {kNan, inf, -inf, 3e38};
  return array_of(f32, {kTokens, kDepth}, [&](std::int64_t n) {
    return is_replaced(n / kDepth) ? junk[n / kDepth % 4] : numbers[n];
  });
}

TEST(Attention, WhatAMaskRulesOutChangesNoResultAndNoGradient) {
  const auto is_unseen = [](std::int64_t key) { return key % 7 == 0 || key > 140; };
  const auto is_blind = [](std::int64_t query) { return query % 11 == 0; };
  const Dims shape = {kTokens, kDepth};
  const Array q = fractions(f32, shape, 1);
  const Array k = fractions(f32, shape, 2);
  const Array v = fractions(f32, shape, 3);
  const Array seed = fractions(f32, shape, 4);
  for (const DType type : {boolean, f32}) {
    const Array mask = array_of(type, {kTokens, kTokens}, [&](std::int64_t n) {
      const bool seen = !is_blind(n / kTokens) && !is_unseen(n % kTokens) && n % 13 != 0;
      return type == boolean ? (seen ? 1.0 : 0.0)
                             : (seen ? 0.25 * static_cast<double>(n % 3) : -inf);
    });
    const Program forward = attend(Size("T"), Size("T"), kDepth, type == f32, type);
    for (const Program& program : {forward, value_and_grad(forward)}) {
      const Kernel kernel = kernel_for(program);
      const auto run = [&](std::vector<Buffer> inputs) {
        inputs.push_back(mask);
        if (program == forward) {
          EXPECT_EQ(mismatch(kernel, program, inputs, std::vector{kTokens}), "");
        } else {
          inputs.push_back(seed);
        }
        return results(kernel, program, inputs);
      };
      const std::vector<Numbers> wanted = run({q, k, v});
      const std::vector<Numbers> found =
          run({with_rows(q, is_blind), with_rows(k, is_unseen), with_rows(v, is_unseen)});
      EXPECT_EQ(found, wanted);
      EXPECT_THAT(Numbers(found[0].begin(), found[0].begin() + kDepth), Each(0));
    }
  }
}

TEST(Attention, ALaterKeyDoesNotReachAnEarlierQuery) {
  const Program program =
      value_and_grad(attend(kTokens, kTokens, kDepth, true, {}), {.inputs = {"Q"}});
  const Kernel kernel = kernel_for(program);
  const Array x = fractions(f32, {kTokens, kDepth});
  const Array junk = with_rows(x, [](std::int64_t key) { return key >= 100; });
  const std::vector<Numbers> wanted = results(kernel, program, {x, x, x, x});
  const std::vector<Numbers> found = results(kernel, program, {x, junk, junk, x});
  for (const int n : {0, 1}) {
    const auto early = [](const Numbers& all) {
      return Numbers(all.begin(), all.begin() + (100 * kDepth));
    };
    EXPECT_EQ(early(found[n]), early(wanted[n]));
    EXPECT_THAT(found[n].back(), IsNan());
  }
}

TEST(Attention, IsPlannedAsPlainProducts) {
  const auto is_plain_at_first = [](const Lowered& lowered, const std::string& name) {
    const ir::Expr term = lowered.compute(name).reduction.components[0].element;
    return term->op == ir::Op::where && graph::unguarded(term)->op == ir::Op::mul;
  };
  for (const std::optional<DType> mask : {std::optional<DType>(), {boolean}, {f32}}) {
    const Program program = attend(4096, 4096, 64, !mask, mask);
    const Lowered forward(program);
    EXPECT_THAT(forward.text(), HasSubstr(".before"));
    EXPECT_TRUE(is_plain_at_first(forward, "O")) << forward.text();
    const Lowered backward(forward_and_backward(program, {.inputs = {"Q", "K", "V"}}).backward);
    EXPECT_LT(backward.shared_bytes(), 4096 * 4096 / 2) << backward.outline();
    for (const char* name : {"d_Q", "d_K", "d_V"})
      EXPECT_TRUE(is_plain_at_first(backward, name)) << name << backward.text();
  }
}

}  // namespace
}  // namespace kiln::testing
