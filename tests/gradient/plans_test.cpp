// How the passes of attention's training step are scheduled.

#include <gmock/gmock.h>

#include "dsl/ir_of.h"
#include "graph/contraction.h"
#include "planner/scheduled_graph.h"
#include "tests/common/thrown.h"
#include "tests/gradient/check.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kJoined = "d_Q.fuse_into(d_K, at=i_2)\nd_V.fuse_into(d_K, at=i_2)\n";

std::int64_t products_in(const Lowered& lowered) {
  const planner::ScheduledGraph& scheduled = *lowered.plan().scheduled;
  std::int64_t count = 0;
  for (const int number : scheduled.sequence) {
    const graph::Stage& stage = scheduled.graph.stages[number];
    if (graph::reuses_operands(stage, 8)) count += std::ssize(stage.reduction.components);
  }
  return count;
}

Program backward() { return forward_and_backward(program_from(sample("attention"))).backward; }

// With projections on both sides, whose gradients are numbered among those of attention.
Program layer(std::int64_t groups) {
  const Size t("T", 1024), d("D", 64);
  const Tensor x = input("x", f32, {4, groups, t, d}), y = input("y", f32, {4, 1, t, d});
  const Tensor w = input("w", f32, {d, d}), u = input("u", f32, {d, d});
  const Tensor result = attention(matmul(x, w), matmul(y, u), matmul(y, w), {.causal = true});
  return {{x, y, w, u}, {matmul(result, u)}};
}

TEST(GradientPlan, TheBackwardPassOfAttentionTakesFiveProducts) {
  for (const char* name : {"attention", "attention_softcap", "attention_bf16"}) {
    const Program program = program_from(sample(name));
    const Lowered lowered(forward_and_backward(program).backward);
    EXPECT_EQ(products_in(lowered), 5) << lowered.outline();
    EXPECT_LT(lowered.shared_bytes(), 12 * 1024 * 1024) << name;
    EXPECT_EQ(products_in(Lowered(value_and_grad(program))), 7) << name;
  }
  EXPECT_EQ(products_in(Lowered(backward(), "d_K.in_memory()")), 8);
}

TEST(GradientPlan, OtherProductsDoNotKeepItsSumsApart) {
  for (const std::int64_t groups : {1, 3}) {
    const Program program = forward_and_backward(layer(groups)).backward;
    // Each of the four projections has two.
    EXPECT_EQ(products_in(Lowered(program)), 5 + 8) << groups;
  }
}

TEST(GradientPlan, TheTunerMayKeepItsSumsApart) {
  const Lowered lowered(backward());
  const auto is_joint = [](const planner::Knob& knob) { return knob.name.ends_with("joint"); };
  const auto knob = std::ranges::find_if(lowered.plan().knobs, is_joint);
  ASSERT_NE(knob, lowered.plan().knobs.end());
  EXPECT_THAT(knob->options, ::testing::ElementsAre(1, 0));
}

TEST(GradientPlan, TheForwardPassOfTrainingIsFlashAttention) {
  const Program program = program_from(sample("attention"));
  for (const Program& derived :
       {forward_and_backward(program).forward, value_and_grad(program), grad(program)})
    EXPECT_THAT(Lowered(derived).text(), HasSubstr("top.before"));
}

TEST(GradientPlan, JointSumsRefuseLoopsThatWouldRepeatOrRace) {
  const auto refusal = [](const std::string& verbs) {
    return thrown(ErrorCode::schedule, [&] { Lowered(backward(), kJoined + verbs); });
  };
  EXPECT_THAT(refusal("d_K.block(d, 16)"), HasSubstr("lacks d"));
  EXPECT_THAT(refusal("d_K.block(i, 64).parallel(i)"), HasSubstr("use split"));
  EXPECT_THAT(refusal("d_K.split(i_2, 2)"), HasSubstr("i_2 cannot be split"));
  EXPECT_THAT(refusal("d_K.order(i_2, i)"), HasSubstr("its reduced axes must come last"));
  EXPECT_THAT(thrown(ErrorCode::schedule, [] { Lowered(backward(), "d_Q.fuse_into(d_K, at=h)"); }),
              HasSubstr("only in the outermost loop over a reduced axis"));
}

TEST(CompiledGradient, JointSumsHaveTheSameBitsAtEveryRun) {
  const Program program = backward();
  const SizeValues sizes = {{"Heads", 2}, {"T", 150}, {"D", 16}};
  const Arrays arrays = some_inputs(program, sizes);
  const std::vector<Buffer> inputs(arrays.begin(), arrays.end());
  const Kernel kernel = kernel_for(
      program, {.schedule = parse_schedule(std::string("kiln schedule 1\n") + kJoined +
                                           "d_K.split(i, 3).block(i, 16).block(i_2, 32)"),
                .threads = 4});
  EXPECT_EQ(mismatch(kernel, program, inputs, values_of(*ir::ir_of(program), sizes)), "");
  const Numbers first = numbers_in(call(kernel, program, inputs)[0]);
  for (int run = 0; run < 20; ++run) EXPECT_EQ(numbers_in(call(kernel, program, inputs)[0]), first);
}

// More than 1,024 blocks for each part.
TEST(CompiledGradient, AVeryLongCrossedAxisGetsMoreParts) {
  const Program program = program_from(
      "size M, N = 5; input a: f32[M, 12], b: f32[N, 12]; index i < M, j < N, d < 12;"
      "S(i, j) = sum(d, a(i, d) * b(j, d)); R(i) = sum(j, S(i, j)); C(j) = sum(i, S(i, j));"
      "output R, C");
  const Kernel kernel = kernel_for(
      program, {.schedule = parse_schedule(
                    "kiln schedule 1\nC.fuse_into(R, at=j)\nR.split(i, 2).block(i, 1)")});
  for (const std::int64_t rows : {0, 3, 2048, 2049, 5001}) {
    const Array a = small_integers(f32, {rows, 12}), b = small_integers(f32, {5, 12}, 1);
    EXPECT_EQ(mismatch(kernel, program, {a, b}, std::vector<std::int64_t>{rows, 5}), "") << rows;
  }
}

}  // namespace
}  // namespace kiln::testing
