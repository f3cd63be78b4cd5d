// What the cut saves, and what the compiler makes of gradients.

#include <gmock/gmock.h>

#include "dsl/ir_of.h"
#include "tests/gradient/check.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// What the backward program takes besides its one seed, such as "X" or, if it is saved, "f32 rank
// 2".
std::vector<std::string> kept_for(const Program& program, const GradOptions& options = {}) {
  const ForwardBackward pair = forward_and_backward(program, options);
  const auto saved = std::span(pair.forward.outputs()).subspan(program.outputs().size());
  std::vector<std::string> kept;
  for (const Parameter& input : pair.backward.inputs()) {
    const bool is_saved = std::ranges::count(saved, input.name, &Parameter::name) > 0;
    kept.push_back(is_saved
                       ? std::string(to_string(input.type)) + " rank " + std::to_string(input.rank)
                       : input.name);
  }
  kept.pop_back();
  return kept;
}

Program pointwise(const std::string& formula) {
  return program_from(
      "size N = 1000; input a: f32[N], b: f32[N], c: f32[N], d: f32[N];"
      "index i < N; Y(i) = " +
      formula + "; output Y");
}

Program layer() {
  const Size M("M", 512), K("K", 768), N("N", 3072);
  const Tensor X = input("X", f32, {M, K}), W = input("W", f32, {K, N}), b = input("b", f32, {N});
  const Tensor gain = input("gain", f32, {N}), shift = input("shift", f32, {N});
  return {{X, W, b, gain, shift},
          {layer_norm(gelu(matmul(X, W) + b), {.weight = gain, .bias = shift})}};
}

Program library_attention() {
  const Shape shape = {Size("Batch", 1), Size("Heads", 12), Size("T", 1024), Size("D", 64)};
  const Tensor q = input("Q", f32, shape), k = input("K", f32, shape), v = input("V", f32, shape);
  return {{q, k, v}, {attention(q, k, v, {.causal = true}).named("O")}};
}

std::vector<Program> attentions() {
  return {program_from(sample("attention")), program_from(sample("attention_softcap")),
          program_from(sample("attention_bf16")), library_attention()};
}

TEST(Cut, APointwiseChainKeepsOneTensor) {
  EXPECT_THAT(kept_for(pointwise("cos(cos(a(i) + b(i) + c(i) + d(i)))")),
              ElementsAre("f32 rank 1"));
  EXPECT_THAT(kept_for(pointwise("gelu(tanh(sin(exp(a(i)))))")), ElementsAre("a"));
  EXPECT_THAT(kept_for(pointwise("exp(a(i) + b(i))")), ElementsAre("Y"));
}

TEST(Cut, AMaskIsSavedInPlaceOfWhatItCameFrom) {
  EXPECT_THAT(kept_for(pointwise("where(b(i) < c(i), 2 * a(i), 0)"), {.inputs = {"a"}}),
              ElementsAre("bool rank 1"));
}

TEST(Cut, AProductIsSavedAndItsEpilogueIsNot) {
  const std::vector<std::string> kept = kept_for(layer());
  EXPECT_EQ(std::ranges::count(kept, "f32 rank 2"), 1) << ::testing::PrintToString(kept);
}

TEST(Cut, AttentionSavesOnlyFiguresOfRows) {
  for (const Program& program : attentions()) {
    const Lowered forward(forward_and_backward(program).forward, "", {{"T", 16384}});
    for (const tile::Buffer& buffer : forward.module().buffers) {
      EXPECT_LT(as_integer(buffer.bytes()).value(), 16384 * 16384) << buffer.name;
    }
  }
  EXPECT_THAT(kept_for(attentions()[0]),
              ElementsAre("Q", "K", "V", "f32 rank 3", "f32 rank 3", "O"));
}

TEST(GradientPlan, AttentionStoresNoScoresOnTheWayBack) {
  constexpr std::int64_t kTokens = 16384;
  for (const Program& program : attentions()) {
    for (const Program& derived : {forward_and_backward(program).backward, grad(program)}) {
      const Lowered lowered(derived, "", {{"T", kTokens}, {"Heads", 1}});
      EXPECT_LT(lowered.shared_bytes() + 2 * lowered.local_bytes(), kTokens * kTokens / 4)
          << to_string(derived) << lowered.outline();
    }
  }
}

TEST(GradientPlan, CausalAttentionSkipsWhatIsMaskedInAllThreeSums) {
  for (const Program& program : {program_from(sample("attention")), library_attention()}) {
    const Lowered lowered(forward_and_backward(program).backward);
    for (const char* name : {"d_Q", "d_K", "d_V"}) {
      EXPECT_TRUE(lowered.compute(name).axes.back().unmasked.begin) << name << lowered.text();
    }
  }
}

TEST(GradientForm, ProductsStayProducts) {
  EXPECT_THAT(to_string(grad(program_from(sample("matmul")))),
              AllOf(HasSubstr("d_A(i, k) = sum(j, d_C(i, j) * B(k, j))"),
                    HasSubstr("d_B(k, j) = sum(i, d_C(i, j) * A(i, k))")));
}

TEST(GradientForm, TheCopyOfTheScoresIsMarked) {
  const Program derived = grad(program_from(sample("attention")));
  EXPECT_THAT(to_string(derived), HasSubstr("internal recompute "));
  EXPECT_THAT(to_string(derived), ::testing::Not(::testing::ContainsRegex("K\\([^)]*\\) \\* Q")));
  EXPECT_TRUE(parse(to_string(derived)) == derived);
}

TEST(GradientForm, TheMaximumOfASoftmaxCancels) {
  const std::string weight = "exp(X(i, j) - max_over(j, X(i, j)))";
  for (const std::string& result :
       {"Y(i, j) = " + weight + " / sum(j, " + weight + ")",
        "T(i) = sum(j, " + weight + "); Y(i, j) = " + weight + " / T(i)",
        "Y(i) = max_over(j, X(i, j)) + log(sum(j, " + weight + "))"}) {
    const Program program =
        program_from("input X: f64[3, 5]; index i < 3, j < 5;" + result + "; output Y");
    EXPECT_THAT(to_string(grad(program)), ::testing::Not(HasSubstr("argmax")));
    EXPECT_EQ(gradient_fault(program), "");
  }
}

// With the sizes read at the call.
void expect_compiled_right(const Program& program, const SizeValues& sizes) {
  const ForwardBackward pair = forward_and_backward(program);
  for (const Program& derived : {pair.forward, pair.backward}) {
    Arrays inputs = some_inputs(derived, sizes);
    const std::vector<std::int64_t> values = values_of(*ir::ir_of(derived), sizes);
    EXPECT_EQ(mismatch(kernel_for(derived), derived,
                       std::vector<Buffer>(inputs.begin(), inputs.end()), values),
              "")
        << to_string(derived);
  }
}

TEST(CompiledGradient, Layer) { expect_compiled_right(layer(), {{"M", 19}, {"K", 13}, {"N", 37}}); }

TEST(CompiledGradient, Attention) {
  expect_compiled_right(library_attention(), {{"Batch", 1}, {"Heads", 2}, {"T", 37}, {"D", 9}});
}

TEST(CompiledGradient, Stencils) {
  expect_compiled_right(program_from(sample("harris")), {{"H", 11}, {"W", 27}});
}

}  // namespace
}  // namespace kiln::testing
