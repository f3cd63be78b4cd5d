// A batch of one is planned as no batch at all.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "planner/scheduled_graph.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

constexpr std::int64_t kWidth = 96;

using Tensors = std::vector<Tensor>;

struct Layers {
  Tensor weights(std::int64_t rows = kWidth, std::int64_t columns = kWidth) {
    inputs.push_back(constant_input(fmt::format("W{}", inputs.size()), f32, {rows, columns}));
    return inputs.back();
  }
  Tensors inputs;
};

using Model = std::function<Tensors(Tensor x, Layers& layers)>;

Program program_of(const Model& model, const std::vector<Expr>& shape) {
  Layers layers{{input("X", f32, shape)}};
  const Tensors outputs = model(layers.inputs[0], layers);
  return {layers.inputs, outputs};
}

// The stages that have loops of their own, and those of them that are in memory.
std::pair<int, int> shape_of_plan(const Program& program) {
  const Lowered lowered(program);
  const auto& stages = lowered.plan().scheduled->graph.stages;
  return {std::ranges::count_if(stages, &graph::Stage::is_live), lowered.passes()};
}

void expect_no_difference(const Model& model) {
  const Program plain = program_of(model, {256, kWidth});
  for (const std::vector<Expr>& shape :
       {std::vector<Expr>{1, 256, kWidth}, std::vector<Expr>{1, 1, 256, kWidth}})
    EXPECT_EQ(shape_of_plan(program_of(model, shape)), shape_of_plan(plain)) << to_string(plain);

  const Program batched = program_of(model, {1, 13, kWidth});
  std::vector<Array> inputs;
  inputs.push_back(fractions(f32, {1, 13, kWidth}));
  while (inputs.size() < batched.inputs().size())
    inputs.push_back(fractions(f32, {kWidth, kWidth}, static_cast<int>(inputs.size())));
  const std::vector<Buffer> buffers(inputs.begin(), inputs.end());
  EXPECT_EQ(mismatch(kernel_for(batched), batched, buffers, {}), "");
}

TEST(UnitAxes, LeaveEachResidualToItsOwnLayer) {
  const Model model = [](Tensor x, Layers& layers) {
    for (int layer = 0; layer < 4; ++layer) x = x + matmul(rms_norm(x), layers.weights());
    return Tensors{x};
  };
  const Lowered lowered(program_of(model, {1, 256, kWidth}));
  for (const graph::Stage& stage : lowered.plan().scheduled->graph.stages)
    EXPECT_LE(graph::reads_in(stage.expressions()).size(), 4) << lowered.text();
  expect_no_difference(model);
}

TEST(UnitAxes, LeaveAGateToItsProducts) {
  expect_no_difference([](const Tensor& x, Layers& layers) {
    const Tensor gate = silu(matmul(x, layers.weights()));
    const Tensor hidden = gate * matmul(x, layers.weights());
    return Tensors{matmul(hidden, layers.weights())};
  });
}

TEST(UnitAxes, LetAProductBeStoredBesideItsEpilogue) {
  expect_no_difference([](const Tensor& x, Layers& layers) {
    const Tensor y = matmul(x, layers.weights());
    return Tensors{y, gelu(y)};
  });
  expect_no_difference([](const Tensor& x, Layers& layers) {
    const Tensor y = matmul(x, layers.weights());
    const Tensor z = gelu(y);
    return Tensors{z, sum(y * y, {.axis = -1})};
  });
}

TEST(UnitAxes, LetReductionsAndScansShareTheirLoops) {
  expect_no_difference([](const Tensor& x, Layers&) {
    return Tensors{sum(x, {.axis = -1}), amax(x, {.axis = -1}), sum(x * x, {.axis = -1})};
  });
  expect_no_difference([](const Tensor& x, Layers&) { return Tensors{cumsum(x) * 2 + x}; });
}

TEST(UnitAxes, LetASoftmaxThatKeepsItsMaximumRunOnline) {
  expect_no_difference([](const Tensor& x, Layers&) {
    const Tensor scores = einsum("...id,...jd->...ij", {x, x});
    const Tensor top = amax(scores, {.axis = -1, .keepdims = true});
    const Tensor weights = exp(scores - top);
    const Tensor total = sum(weights, {.axis = -1, .keepdims = true});
    return Tensors{matmul(weights, x) / total, top + log(total)};
  });
}

TEST(UnitAxes, LetAnOutputOverwriteItsInput) {
  const Tensor x = input("X", f32, {1, 256, kWidth});
  const Tensor y = x * 2;
  EXPECT_EQ(Lowered(Program({x}, {y}, {.in_place = {{y, x}}})).shared_bytes(), 0);
}

}  // namespace
}  // namespace kiln::testing
