// How loops are cut, stored, blocked, explained and tuned.
#include <gmock/gmock.h>

#include "jit/compile.h"
#include "jit/parts.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"
#include "tests/programs/loop_cases.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

jit::PartedRequest parts_of(std::string_view text, const Sizes& sizes = {},
                            std::string_view schedule = "") {
  jit::Request request = jit::make_request(parse(text), Device::cpu(),
                                           {.sizes = sizes,
                                            .schedule = parse_schedule(schedule),
                                            .threads = 2,
                                            .cache = {.mode = CacheMode::off}});
  request.problem.machine = {.threads = 2};
  return jit::cut(request).value();
}

std::vector<bool> carried_in_place(const jit::PartedRequest& parted) {
  std::vector<bool> in_place;
  ir::for_each_repeat(parted.partition.repeats, [&](const ir::Repeat& repeat) {
    for (const ir::Repeat::Carried& carried : repeat.carried) in_place.push_back(carried.spare < 0);
  });
  return in_place;
}

TEST(LoopStorage, AStencilNeedsOneBufferBesideTheCallers) {
  const parts::Partition partition = parts_of(kJacobi.text).partition;
  EXPECT_EQ(partition.steps.size(), 1);
  EXPECT_EQ(std::ranges::count(partition.slots, -1), std::ssize(partition.slots) - 1);
}

TEST(LoopStorage, UpdatesAreInPlace) {
  EXPECT_EQ(carried_in_place(parts_of(kFloydWarshall.text)), std::vector{true});
  EXPECT_EQ(carried_in_place(parts_of(kRecurrent.text)), (std::vector{false, true}));
  const auto nested = std::ranges::find(kLoopCases, "nested_in_place", &LoopCase::name);
  const jit::PartedRequest parted = parts_of(nested->text);
  EXPECT_EQ(carried_in_place(parted), (std::vector{true, true}));
  EXPECT_THAT(parted.partition.slots, ::testing::Each(-1));
}

TEST(LoopStorage, AnUpdateThatReadsSlicesCopiesOnlyThose) {
  const std::string head = "size N = 500;input A: f64[N, N];input p: i64[];index i < N, j < N;";
  for (const char* update :
       {"B = scatter(A, {p(), j}, 2 * A(p(), j))", "B(i, j) = min(A(i, j), A(i, p()) + A(p(), j))",
        "S = scatter(A, {p(), j}, A(0, j));B = scatter(S, {0, j}, A(p(), j))",
        "S = scatter(A, {p(), j}, 1);B = scatter(S, {i, 3}, S(2, i) + S(i, 3))"}) {
    const Program program = program_from(head + update + ";output B in A");
    EXPECT_LT(Lowered(program).shared_bytes(), 3 * 500 * 8) << update;
    const std::int64_t size = 21;
    EXPECT_EQ(mismatch(kernel_for(program), program,
                       {fractions(f64, {size, size}), array_of(i64, {}, Numbers{2})}, {&size, 1}),
              "")
        << update;
  }
}

TEST(TimeBlocks, OnlyAStencilThatOutgrowsTheCachesHasThemByDefault) {
  EXPECT_EQ(parts_of(kJacobi.text, {{"N", 100}, {"T", 100}}).time_blocks[0], 1);
  EXPECT_GT(parts_of(kJacobi.text, {{"N", 4000}, {"T", 100}}).time_blocks[0], 1);
  EXPECT_EQ(parts_of(kJacobi.text, {{"N", 4000}, {"T", 100}}, "V.tile(i, 2)").time_blocks[0], 1);
  EXPECT_EQ(parts_of(kFloydWarshall.text, {{"N", 4000}, {"T", 100}}).time_blocks[0], 1);
}

TEST(TimeBlocks, SeveralCarriedTensorsAreStoredByOneGroup) {
  const Explanation explanation = explain(
      program_from(
          "size N = 3000;input E0: f64[N, N];input H0: f64[N, N];index i < N, j < N, t < 64;"
          "E1, H1 = iterate(t, E = E0, H = H0) {;"
          "F(i, j) = where(i > 0, E(i, j) - 0.5 * (H(i, j) - H(i - 1, j)), 0);next E = F;"
          "next H(i, j) = where(j < N - 1, H(i, j) - 0.7 * (F(i, j + 1) - F(i, j)), 0);};"
          "output E1, H1"),
      Device::cpu(), {.threads = 2, .cache = {.mode = CacheMode::off}}, {.measure = false});
  EXPECT_THAT(to_string(explanation), HasSubstr("Loop: E1 takes 64 steps of t, in blocks of"));
  EXPECT_EQ(explanation.parts().front().groups.size(), 1);
}

TEST(TimeBlocks, APointwiseLoopIsOneNest) {
  const jit::PartedRequest parted = parts_of(kMandelbrot.text, {{"N", 100}, {"T", 7}});
  EXPECT_TRUE(parted.partition.repeats.empty());
  const Explanation explanation = explain(
      parse(kMandelbrot.text), Device::cpu(),
      {.sizes = {{"N", 100}, {"T", 7}}, .cache = {.mode = CacheMode::off}}, {.measure = false});
  EXPECT_EQ(explanation.groups().size(), 1);
  EXPECT_EQ(explanation.workspace_bytes(), 0);
}

TEST(TimeBlocks, ACompleteScheduleGivesItselfAgain) {
  const Program program = parse(kJacobi.text);
  const Schedule complete =
      kernel_for(program, {.schedule = parse_schedule(kJacobi.blocked)}).schedule();
  EXPECT_THAT(to_string(complete), HasSubstr("Final.block(t, 3)\n"));
  EXPECT_EQ(kernel_for(program, {.schedule = complete}).schedule(), complete);
  // These sizes leave no steps for the second part.
  kernel_for(program, {.sizes = {{"N", 19}, {"T", 6}}, .schedule = complete});
}

TEST(TimeBlocks, AScheduleThatALoopCannotFollowIsRefused) {
  const auto refusal = [](const LoopCase& loop, std::string_view schedule) {
    return thrown(ErrorCode::schedule, [&] { parts_of(loop.text, {}, schedule); });
  };
  EXPECT_THAT(refusal(kConverging, "Final.block(t, 2)"), HasSubstr("`until` must be tested"));
  EXPECT_THAT(refusal(kJacobi, "Final.block(t, whole)"), HasSubstr("at most 64 steps"));
  EXPECT_THAT(refusal(kJacobi, "Final.block(i, 2)"), HasSubstr("takes only block(t, STEPS)"));
  EXPECT_THAT(refusal(kJacobi, "Final.block(t, 2).serial()"), HasSubstr("takes only block"));
  EXPECT_THAT(refusal(kJacobi, "U.serial()"), HasSubstr("U is carried by a loop"));
}

TEST(LoopCode, ServesEveryStep) {
  const Program program = parse(kFloydWarshall.text);
  const std::int64_t before = jit::compile_count();
  const Kernel kernel = kernel_for(program, {.sizes = {{"N", 80}, {"T", 80}}});
  call(kernel, program, {small_integers(i32, {80, 80})});
  EXPECT_EQ(jit::compile_count() - before, 1);
}

TEST(LoopExplanations, MeasureALoopThatNeverEnds) {
  const Explanation explanation =
      explain(parse(replaced(replaced(std::string(kConverging.text), "< 0.1", "< 0"), "1000 * T",
                             "1000000000 * T")),
              Device::cpu(), {.cache = {.mode = CacheMode::off}});
  EXPECT_TRUE(explanation.seconds());
  EXPECT_THAT(to_string(explanation), HasSubstr("those of 100 steps at most"));
}

TEST(LoopTuning, ChoosesAmongBlocksAndCompileFindsTheChoice) {
  const ScratchFolder folder;
  const Program program = parse(kJacobi.text);
  const Schedule partial = parse_schedule("Final.block(t, one_of(1, 2))");
  const CacheOptions cache = {.path = folder.path("cache.db")};
  const Sizes sizes = {{"N", 40}, {"T", 7}};
  std::string tried;
  const TuneOptions options = {.sizes = sizes,
                               .budget = std::chrono::seconds(2),
                               .schedule = partial,
                               .cache = cache,
                               .progress = [&](const TuneProgress& progress) {
                                 tried += to_string(progress.candidate);
                                 return true;
                               }};
  const TuneResult result = tune(program, Device::cpu(), options);
  EXPECT_THAT(tried, HasSubstr("Final.block(t, 1)"));
  EXPECT_THAT(tried, HasSubstr("Final.block(t, 2)"));
  EXPECT_THAT(to_string(result.schedule), Not(HasSubstr("one_of")));
  EXPECT_TRUE(result.faults.empty());
  EXPECT_EQ(compile(program, Device::cpu(), {.sizes = sizes, .schedule = partial, .cache = cache})
                .schedule(),
            result.schedule);
}

}  // namespace
}  // namespace kiln::testing
