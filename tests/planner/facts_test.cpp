// What the compiler sees of a program's facts about its sizes.
#include <gmock/gmock.h>
#include <kiln/program.h>

#include "dsl/ir_of.h"
#include "ir/algebra/simplify.h"
#include "ir/size_facts.h"
#include "planner/size_classes.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;

// A and B are in the shape of a constant input.
std::vector<std::string> seen(const std::string& facts,
                              std::vector<planner::SizeClass> classes = {}) {
  const planner::Problem problem{
      .program = ir::ir_of(parse("size A, B, S, T\nrequire " + facts +
                                 "\ninput const w: f32[A, B], x: f32[S, T]\n"
                                 "y() = w(0, 0) + x(0, 0)\noutput y")),
      .fixed = {{}, {}, {}, {}},
      .classes = std::move(classes)};
  std::vector<std::string> texts;
  for (const ir::Expr& size : size_expressions(problem))
    texts.push_back(size_text(simplify(max(size, ir::integer(0))), problem.program->sizes));
  return texts;
}

TEST(FactsInPlanning, BoundsAndMultiplesAreInTheSizes) {
  EXPECT_THAT(seen("A == 3, B % 64 == 0, T >= 1, T <= S, S <= 512"),
              ElementsAre("3", "B / 64 * 64", "max(min(S, 512), 1)", "max(min(T, 512), 1)"));
  EXPECT_THAT(seen("T <= 200", {{}, {}, {}, {65, 256, 16}}),
              ElementsAre("A", "B", "S", "max(min(T / 16, 12), 5) * 16"));
}

TEST(FactsInPlanning, EqualSizesAreOneThatBindingKnows) {
  EXPECT_THAT(seen("S == T"), ElementsAre("A", "B", "T", "T"));
  EXPECT_THAT(seen("A == T"), ElementsAre("A", "B", "S", "A"));
  EXPECT_THAT(seen("A == T * 64"), ElementsAre("A / 64 * 64", "B", "S", "A / 64"));
}

}  // namespace
}  // namespace kiln::testing
