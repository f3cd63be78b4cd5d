// Where programs are cut, and what their steps are made of.
#include <gmock/gmock.h>
#include <kiln/buffer.h>
#include <kiln/grad.h>
#include <kiln/program.h>

#include <set>

#include "dsl/ir_of.h"
#include "parts/partition.h"
#include "tests/programs/layered.h"

namespace kiln::parts {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using testing::kRows;
using ::testing::Not;
using testing::repeated;
using Names = std::vector<std::string>;

Partition cut_text(const std::string& text, const Weights& weights = {.heaviest_kernel = 0}) {
  const auto program = ir::ir_of(parse(text));
  CutOptions options{.weights = weights};
  for (const ir::SizeInfo& size : program->sizes) options.typical.push_back(*size.declared);
  return cut(program, options);
}

Names computed(const Step& step) {
  Names names;
  for (const auto& tensor : std::span(step.program->tensors).subspan(step.program->input_count))
    names.push_back(tensor.name);
  return names;
}

const Step& step_with(const Partition& partition, const std::string& name) {
  const auto found = std::ranges::find_if(partition.steps, [&](const Step& step) {
    return std::ranges::count(computed(step), name) > 0;
  });
  return partition.steps.at(found - partition.steps.begin());
}

std::set<std::string> fingerprints(const Partition& partition) {
  std::set<std::string> all;
  for (const Step& step : partition.steps) all.insert(ir::fingerprint(*step.program));
  return all;
}

TEST(Cut, LeavesOneLayerWhole) {
  EXPECT_FALSE(is_large(*ir::ir_of(parse(testing::transformer(1)))));
  EXPECT_TRUE(is_large(*ir::ir_of(parse(testing::transformer(4)))));
}

TEST(Cut, PartsATransformerAtItsResidualsAndKeepsAttentionWhole) {
  const Partition partition = cut_text(testing::transformer(6));
  ASSERT_EQ(partition.steps.size(), 12);
  EXPECT_THAT(computed(partition.steps[2]),
              ElementsAre("mask", "Q2", "S2", "top2", "E2", "V2", "total2", "y2"));
  EXPECT_THAT(computed(partition.steps[3]), ElementsAre("H2", "x2"));
  EXPECT_EQ(fingerprints(partition).size(), 2);
  EXPECT_EQ(fingerprints(partition), fingerprints(cut_text(testing::transformer(3))));
}

TEST(Cut, KeepsASoftmaxWholeWhoseSumIsMaskedOrWeighted) {
  for (const char* term : {"where(keep(u), E1(t, u), 0)", "E1(t, u) * keep(u)"}) {
    std::string text = testing::transformer(1);
    text.insert(text.find("mask("), "input keep: bool[T]\n");
    text.replace(text.find("sum(u, E1(t, u))"), 16, fmt::format("sum(u, {})", term));
    EXPECT_THAT(computed(step_with(cut_text(text), "y1")), Contains("S1")) << term;
  }
}

TEST(Cut, StoresNoScoresOfATrainingStepAndRepeatsItsParts) {
  const auto training = [](int layers) {
    const Program forward = parse(testing::transformer(layers));
    return cut(ir::ir_of(grad(forward)), {.typical = {500}});
  };
  const Partition partition = training(8);
  for (const Step& step : partition.steps) {
    for (const ir::OutputInfo& output : step.program->outputs) {
      const ir::TensorInfo& tensor = step.program->tensors[output.tensor];
      EXPECT_LT(std::ranges::count(tensor.shape, ir::Op::size, [](auto& e) { return e->op; }), 2)
          << tensor.name;
    }
  }
  EXPECT_LE(fingerprints(training(20)).size(), fingerprints(partition).size() + 1);
}

TEST(Cut, ReusesSlots) { EXPECT_EQ(std::ranges::max(cut_text(testing::transformer(6)).slots), 1); }

TEST(Cut, GivesEqualPiecesOfAChainThatRepeats) {
  const std::string start = "size N = 99\ninput x0: f32[N]\nindex i < N\n";
  for (const char* layer :
       {"x{n}(i) = (x{m}(max(i - 1, 0)) + x{m}(min(i + 1, N - 1))) * 0.5\n",
        "a{n}(i) = x{m}(max(i - 1, 0)) * 3\nb{n}(i) = a{n}(i) + a{n}(min(i + 1, N - 1))\n"
        "x{n}(i) = b{n}(N - 1 - i) - 1\n"}) {
    const Partition partition = cut_text(repeated(start, layer, 3000), {});
    EXPECT_GT(partition.steps.size(), 15);
    EXPECT_LE(fingerprints(partition).size(), 3);
  }
}

TEST(Cut, MakesArgumentsOfTheLiteralsInWhichStepsDiffer) {
  const Partition partition =
      cut_text(repeated(std::string(kRows) + "input const W: f32[9, 16, 16]\n",
                        "p{n}(t, e) = sum(d, x{m}(t, d) * W({n}, d, e))\nx{n}(t, e) = x{m}(t, e) * "
                        "2 + p{n}(t, e) / 1{n}\n",
                        8));
  EXPECT_EQ(fingerprints(partition).size(), 1);
  const std::span<const int> inputs = partition.steps.at(4).inputs();
  ASSERT_EQ(inputs.size(), 4);
  const auto& tensors = partition.program->tensors;
  EXPECT_THAT(tensors[inputs[2]].values->values<std::int64_t>(), ElementsAre(5));
  EXPECT_THAT(tensors[inputs[3]].values->values<float>(), ElementsAre(15));
}

TEST(Cut, SharesLayersThatDifferInTheirRandomStreams) {
  const Partition partition =
      cut_text(repeated(std::string(kRows) + "input const W: f32[16, 16]\n",
                        "p{n}(t, e) = sum(d, x{m}(t, d) * W(d, e))\nx{n}(t, e) = x{m}(t, e) + "
                        "p{n}(t, e) * random_uniform(f32, 99, t * 16 + e, {n})\n",
                        8));
  EXPECT_GT(partition.steps.size(), 4);
  EXPECT_EQ(fingerprints(partition).size(), 1);
}

TEST(Cut, ComputesWhatFeedsAChainJustBeforeItIsNeeded) {
  const Partition partition = cut_text(repeated(kRows, R"(input a{n}: f32[T, 16]
side{n}(t, e) = sum(d, a{n}(t, d) * a{n}(0, (d + e) % 16))
x{n}(t, e) = tanh(side{n}(t, e) + x{m}(t, e))
)",
                                                60));
  EXPECT_GT(partition.steps.size(), 3);
  EXPECT_EQ(std::ranges::max(partition.slots), 1);
}

TEST(Cut, KeepsAProductWithItsEpilogue) {
  const Partition partition = cut_text(repeated(kRows, R"(input const W{n}: f32[16, 16]
p{n}(t, e) = sum(d, x{m}(t, d) * W{n}(d, e))
x{n}(t, e) = max(p{n}(t, e), 0)
)",
                                                40));
  EXPECT_GT(partition.steps.size(), 2);
  for (const Step& step : partition.steps) EXPECT_EQ(computed(step).back()[0], 'x');
}

TEST(Cut, ComputesEqualReductionsInOneStep) {
  std::string text = testing::feed_forward(4);
  text.replace(text.find("output x4"), 9,
               "a(t) = sum(d, x1(t, d))\nb(t, e) = x4(t, e) - sum(d, x1(t, d))\noutput a, b");
  const Partition partition = cut_text(text);
  EXPECT_THAT(computed(step_with(partition, "a")), Contains("b"));
}

TEST(Cut, MakesAStepOfAProductOfConstants) {
  const Partition partition = cut_text(repeated(kRows, R"(input const A{n}: f32[16, 32]
input const g{n}: f32[16]
W{n}(d, e) = sum(h, A{n}(d, h) * A{n}(e, h))
scale{n}(e) = 1 + g{n}(e)
x{n}(t, e) = x{m}(t, e) + sum(d, x{m}(t, d) * W{n}(d, e)) * scale{n}(e)
)",
                                                3));
  EXPECT_TRUE(step_with(partition, "W2").is_constant);
  const Step& layer = step_with(partition, "x2");
  EXPECT_FALSE(layer.is_constant);
  EXPECT_THAT(computed(layer), Contains("scale2"));
  EXPECT_THAT(computed(layer), Not(Contains("W2")));
  for (const auto& input : std::span(layer.program->tensors).first(layer.program->input_count))
    EXPECT_EQ(input.constant, input.name[0] != 'x') << input.name;
}

TEST(Cut, KeepsNoConstantThatDwarfsItsSources) {
  const Partition partition = cut_text(
      "input const P: f32[9000, 3]\ninput x: f32[9000]\nindex i < 9000, j < 9000, d < 3\n"
      "K(i, j) = sum(d, P(i, d) * P(j, d))\ny(i) = sum(j, exp(K(i, j)) * x(j))\noutput y");
  EXPECT_EQ(partition.steps.size(), 1);
}

TEST(Cut, LeavesEqualExpressionsEqualWhenTheirLiteralsBecomeArguments) {
  const Partition partition = cut_text(repeated(std::string(kRows) + "input W: f32[9, 16, 16]\n",
                                                R"(let s{n} = sum(d, x{m}(t, d) * W({n}, d, e))
top{n}(t) = max_over(e, s{n})
x{n}(t, e) = x{m}(t, e) + where(s{n} == top{n}(t), 1, 0)
)",
                                                8));
  const ir::TensorInfo& literals =
      partition.program->tensors[partition.steps.at(4).inputs().back()];
  ASSERT_TRUE(literals.values);
  EXPECT_EQ(literals.values->element_count(), 1);
}

TEST(Cut, ReadsAnInputBeforeItIsOverwritten) {
  std::string text = testing::feed_forward(3);
  text.replace(text.find("output x3"), 9,
               "input s: f32[16]\nnew(d) = x1(0, d)\nz(t, d) = x3(t, d) * s(d)\n"
               "output new in s, z");
  const Partition partition = cut_text(text);
  EXPECT_GE(&step_with(partition, "new"), &step_with(partition, "z"));
}

TEST(Cut, ScattersInPlaceFromStepToStep) {
  const Partition partition =
      cut_text(repeated("size N = 99\ninput v: f32[N]\nindex i < N\nx0(i) = exp(v(i))\n",
                        "x{n} = scatter(x{m}, {{3}}, v(1))\n", 8),
               {.heaviest_kernel = 0, .lightest_piece = 1, .heaviest_piece = 4});
  EXPECT_EQ(step_with(partition, "x4").program->outputs.at(0).in_place, 0);
  EXPECT_EQ(std::ranges::max(partition.slots), 0);
}

}  // namespace
}  // namespace kiln::parts
