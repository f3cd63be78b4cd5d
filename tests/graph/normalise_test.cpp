#include "graph/normalise.h"

#include <gtest/gtest.h>
#include <kiln/program.h>

#include <algorithm>

#include "dsl/ir_of.h"

namespace kiln::graph {
namespace {

// Three tensors with one definition, each after its mark.
Graph three_sums(const std::string& a, const std::string& b, const std::string& c) {
  const auto sum = [](const std::string& head) { return head + "(i) = sum(k, x(i, k))\n"; };
  const Program program =
      parse("input x: f32[64, 64]\nindex i < 64, k < 64\n" + sum(a + " A") + sum(b + " B") +
            sum(c + " C") + "y(i) = A(i) * B(i) - C(i)\noutput y\n");
  return normalise(ir::ir_of(program), {});
}

auto reductions_in(const Graph& graph) {
  return std::ranges::count_if(graph.stages, &Stage::has_reduction);
}

TEST(Normalise, EqualReductionsShareAStage) { EXPECT_EQ(reductions_in(three_sums("", "", "")), 1); }

TEST(Normalise, RecomputedReductionsAreNotShared) {
  EXPECT_EQ(reductions_in(three_sums("", "recompute", "")), 2);
  EXPECT_EQ(reductions_in(three_sums("recompute", "", "recompute")), 3);
  EXPECT_EQ(reductions_in(three_sums("recompute", "recompute", "recompute")), 3);
}

// Two stages of one reduction would otherwise have to run in order, to give the same bits.
TEST(Normalise, ARecomputedReductionMayBeRegrouped) {
  const Graph graph = three_sums("", "recompute", "");
  for (const Stage& stage : graph.stages) EXPECT_FALSE(stage.reduction.sequential);
}

}  // namespace
}  // namespace kiln::graph
