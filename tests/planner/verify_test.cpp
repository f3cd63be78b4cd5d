// The scheduled graph's verifier refuses each kind of damage.
#include "planner/verify.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using planner::ScheduledGraph;
using ::testing::HasSubstr;

constexpr int kProducer = 1;
constexpr int kRoot = 2;

std::string verdict_after(const std::function<void(ScheduledGraph&)>& change) {
  const Lowered lowered(program_from("size N = 64; input x: f32[N, N]; index i < N, j < N;"
                                     "E(i, j) = exp(x(i, j)); Y(i, j) = E(i, j) * E(i, N - 1 - j);"
                                     "output Y"),
                        "Y.block(i, 8)\nE.fuse_into(Y, at=i)");
  ScheduledGraph scheduled = *lowered.plan().scheduled;
  change(scheduled);
  return thrown(ErrorCode::internal, [&] { verify(scheduled); });
}

TEST(VerifyLoops, RefusesANestThatDoesNotFitItsStage) {
  EXPECT_THAT(verdict_after([](ScheduledGraph& s) { s.nests[kRoot].order = {1, 1}; }),
              HasSubstr("stage %2 (Y) break the rule that the order has each axis once"));
  EXPECT_THAT(verdict_after([](ScheduledGraph& s) { s.nests[kRoot].tile.pop_back(); }),
              HasSubstr("each axis has blocks"));
  EXPECT_THAT(verdict_after([](ScheduledGraph& s) { s.nests[kRoot].unroll[0] = 0; }),
              HasSubstr("sizes are positive"));
  EXPECT_THAT(verdict_after([](ScheduledGraph& s) { s.nests[kRoot].vector_axis = 2; }),
              HasSubstr("only its own axes"));
}

TEST(VerifyLoops, RefusesAStageInTheWrongPlace) {
  EXPECT_THAT(verdict_after([](ScheduledGraph& s) { s.nests[kProducer].depth = 9; }),
              HasSubstr("at one of its host's loops"));
  EXPECT_THAT(verdict_after([](ScheduledGraph& s) { std::ranges::reverse(s.sequence); }),
              HasSubstr("comes before its host"));
  EXPECT_THAT(verdict_after([](ScheduledGraph& s) {
                s.nests[kProducer].place = planner::Place::memory;
                std::ranges::reverse(s.sequence);
              }),
              HasSubstr("a producer runs before its consumers"));
  EXPECT_THAT(verdict_after([](ScheduledGraph& s) { s.sequence = {kRoot}; }),
              HasSubstr("the sequence has the stages with loops"));
}

}  // namespace
}  // namespace kiln::testing
