#include "graph/verify.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <kiln/error.h>

#include "graph/combiners.h"

namespace kiln::graph {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

// sum(i) = the sum over k of x(i, k); base = -sum; scattered is base with sum(i) added at 0.
class Verify : public testing::Test {
 protected:
  static constexpr int kX = 0;
  static constexpr int kSum = 1;
  static constexpr int kBase = 2;
  static constexpr int kScattered = 3;

  Verify() {
    graph.program = std::make_shared<ir::Program>(
        ir::Program{.tensors = {{.name = "x"}}, .input_count = 1, .outputs = {{}}});
    graph.tensors.push_back({.name = "x", .shape = {four, four}, .argument = 0, .producer = kX});
    graph.stages.emplace_back();
    graph.add("sum",
              {.axes = {{"i", four}, {"k", four, Role::reduce}},
               .reduction = {{joining(Op::add, graph.read(kX, {i, k}))}}},
              accumulator(0, f32));
    graph.add("base", {.axes = {{"i", four}}, .pinned = true},
              ir::make(Op::neg, f32, {graph.read(kSum, {i})}));
    const Expr old = ir::make(Op::read, f32, {zero}, kScattered);
    graph.add("scattered",
              {.axes = {{"i", four}},
               .position = {zero},
               .base = kBase,
               .condition = ir::truth(true),
               .combines = Op::add},
              ir::make(Op::add, f32, {old, graph.read(kSum, {i})}));
    graph.tensors[kScattered].argument = 1;
  }

  // The change must break the rule at that stage. It is undone afterwards.
  void expect_broken(int stage, const std::string& rule, const std::function<void()>& change) {
    const Graph valid = graph;
    change();
    EXPECT_THAT([&] { verify(graph); },
                ThrowsMessage<Error>(
                    AllOf(HasSubstr("%" + std::to_string(stage) + " (" + graph.tensors[stage].name),
                          HasSubstr(rule))));
    graph = valid;
  }

  Stage& stage(int number) { return graph.stages[number]; }
  Expr& value(int number) { return stage(number).results[0].value; }
  Component& component() { return stage(kSum).reduction.components[0]; }

  const Expr i = ir::index(0);
  const Expr k = ir::index(1);
  const Expr zero = ir::integer(0);
  const Expr four = ir::integer(4);
  Graph graph;
};

TEST_F(Verify, AcceptsAValidGraph) { EXPECT_NO_THROW(verify(graph)); }

TEST_F(Verify, AcceptsAStagedCopyAfterItsConsumer) {
  const int copy = graph.add("copy", {.axes = {{"i", four}, {"k", four}}}, graph.read(kX, {i, k}));
  component().element = graph.read(copy, {i, k});
  EXPECT_NO_THROW(verify(graph));
}

TEST_F(Verify, VisitsASharedExpressionOnce) {
  for (int n = 0; n < 100; ++n) value(kBase) = ir::make(Op::add, f32, {value(kBase), value(kBase)});
  EXPECT_NO_THROW(verify(graph));
}

TEST_F(Verify, ChecksAxes) {
  expect_broken(kSum, "not last", [&] { std::swap(stage(kSum).axes[0], stage(kSum).axes[1]); });
  expect_broken(kSum, "two axes", [&] {
    for (Axis& axis : stage(kSum).axes) axis.role = Role::scan;
  });
  expect_broken(kSum, "no reduction", [&] { stage(kSum).reduction = {}; });
  expect_broken(kSum, "arithmetic on sizes", [&] { stage(kSum).axes[1].extent = i; });
  expect_broken(kSum, "negative", [&] { stage(kSum).axes[1].extent = ir::integer(-1); });
}

TEST_F(Verify, ChecksReductions) {
  expect_broken(kSum, "missing", [&] { component().merge = {}; });
  expect_broken(kSum, "differ in type", [&] { component().initial = zero; });
  expect_broken(kSum, "outside the results", [&] { component().element = accumulator(0, f32); });
  expect_broken(kSum, "outside a combiner", [&] { component().element = later(0, f32); });
  expect_broken(kSum, "more than states", [&] { component().step = component().element; });
  expect_broken(kSum, "a state has no component", [&] { component().step = later(1, f32); });
  expect_broken(kSum, "running maximum", [&] { component().repair = ir::real(1, f32); });
  expect_broken(kSum, "accumulator has no component", [&] { value(kSum) = accumulator(1, f32); });
  expect_broken(kSum, "from its component", [&] { value(kSum) = accumulator(0, f64); });
}

TEST_F(Verify, ChecksResults) {
  expect_broken(kX, "an input is computed", [&] { stage(kX).results = {{kX, zero}}; });
  expect_broken(kSum, "another stage", [&] { graph.tensors[kSum].producer = kBase; });
  expect_broken(kSum, "twice", [&] { stage(kSum).results.push_back({kSum, value(kSum)}); });
  expect_broken(kSum, "outside the reduction", [&] { value(kSum) = component().element; });
  expect_broken(kSum, "in type", [&] { value(kSum) = zero; });
  expect_broken(kSum, "in rank", [&] { stage(kSum).position.clear(); });
  expect_broken(kSum, "shape", [&] { graph.tensors[kSum].shape = {zero}; });
  expect_broken(kSum, "i64", [&] { stage(kSum).position = {ir::integer(0, i32)}; });
  expect_broken(kScattered, "output is not computed", [&] { stage(kScattered).results.clear(); });
}

TEST_F(Verify, ChecksExpressions) {
  const auto expect_refused = [&](const std::string& rule, const Expr& expr) {
    expect_broken(kBase, rule, [&] { value(kBase) = expr; });
  };
  expect_refused("not one of its axes", graph.read(kX, {i, k}));
  expect_refused("a read differs from its tensor in rank", graph.read(kX, {i}));
  expect_refused("a read differs from its tensor in type", ir::make(Op::read, f64, {i}, kSum));
  expect_refused("i64", graph.read(kSum, {ir::integer(0, i32)}));
  expect_refused("nothing computes", ir::make(Op::read, f32, {i}, 99));
  expect_refused("nested", ir::make(Op::reduce, f32, {graph.read(kSum, {i}), i}));
  expect_refused("lowered", ir::make(Op::load, f32, {ir::truth(true), i}, kSum));
  expect_broken(kBase, "nothing computes", [&] { stage(kSum).results.clear(); });
}

TEST_F(Verify, ChecksScatters) {
  expect_broken(kBase, "no base", [&] { stage(kBase).combines = Op::add; });
  expect_broken(kScattered, "base is not computed", [&] { stage(kBase).results.clear(); });
  expect_broken(kScattered, "base is not computed", [&] { stage(kScattered).base = kX; });
  expect_broken(kScattered, "has a reduction",
                [&] { stage(kScattered).reduction = {{joining(Op::add, ir::real(1, f32))}}; });
  expect_broken(kScattered, "from its base", [&] { graph.tensors[kScattered].shape = {zero}; });
  expect_broken(kScattered, "not a bool", [&] { stage(kScattered).condition = zero; });
  expect_broken(kScattered, "base is an output", [&] { graph.tensors[kBase].argument = 2; });
  expect_broken(kScattered, "reads the base", [&] { value(kScattered) = graph.read(kBase, {i}); });
}

TEST_F(Verify, FindsCycles) {
  expect_broken(kSum, "own result", [&] { component().element = graph.read(kSum, {k}); });
  expect_broken(kBase, "own result", [&] { value(kBase) = graph.read(kScattered, {i}); });
}

TEST_F(Verify, NeedsAStageForEachTensor) {
  graph.tensors.emplace_back();
  EXPECT_THAT([&] { verify(graph); }, ThrowsMessage<Error>(HasSubstr("differ in number")));
}

TEST_F(Verify, TheTextShowsReductionsAndScatters) {
  EXPECT_EQ(to_text(graph),
            "%1: i < 4; reduce k < 4;\n"
            "  acc0 = -0, then acc0 + next0 with next0 = x(i, k)\n"
            "  sum(i) = acc0\n"
            "%2: i < 4; in memory\n"
            "  base(i) = neg(sum(i))\n"
            "%3: i < 4;\n"
            "  scatter into base if true\n"
            "  scattered(0) = scattered(0) + sum(i)\n");
}

}  // namespace
}  // namespace kiln::graph
