// The log that the planner's passes share.
#include "planner/decisions.h"

#include <gmock/gmock.h>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using planner::DecisionLog;
using planner::Reason;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;

TEST(DecisionLog, TakesTheFirstOptionAndRecordsTheOthersOnce) {
  DecisionLog log;
  EXPECT_EQ(log.choose(3, "unroll", {4, 2, 4, 8}), 4);
  ASSERT_EQ(log.knobs().size(), 1);
  EXPECT_EQ(log.knobs()[0].name, "%3.unroll");
  EXPECT_THAT(log.knobs()[0].options, ElementsAre(4, 2, 8));
  EXPECT_EQ(log.knobs()[0].chosen, 4);
}

TEST(DecisionLog, ASingleOptionIsNoKnob) {
  DecisionLog log;
  EXPECT_EQ(log.choose(3, "unroll", {4, 4}), 4);
  EXPECT_TRUE(log.knobs().empty());
}

TEST(DecisionLog, FollowsTheTunerOnlyToAnOptionThatIsOffered) {
  DecisionLog log({{"%3.unroll", 8}, {"%4.unroll", 16}, {"%5.inline", 0}});
  EXPECT_EQ(log.choose(3, "unroll", {4, 8}), 8);
  EXPECT_EQ(log.choose(4, "unroll", {4, 8}), 4);
  EXPECT_FALSE(log.decide(5, "inline", true));
  EXPECT_TRUE(log.decide(6, "inline", true));
}

TEST(DecisionLog, APlanKeepsWhyAStageWasNotInlined) {
  const Program program = program_from(
      "size N = 256; input x: f32[N]; index i < N, j < N; E(i) = exp(x(i));"
      "Y(i, j) = E(i) * E(j); output Y");
  const auto because = [](Reason::Kind kind) {
    return Contains(AllOf(Field(&Reason::stage, 1), Field(&Reason::kind, kind)));
  };
  EXPECT_THAT(Lowered(program).plan().reasons, because(Reason::Kind::recomputed));
  EXPECT_THAT(Lowered(program, "E.in_memory()").plan().reasons, because(Reason::Kind::placed));
}

}  // namespace
}  // namespace kiln::testing
