// Verdicts follow from ratios of counts and ceilings that differ many times over, so they hold on a
// busy machine. Exact figures are checked against made-up ceilings.
#include "explain/diagnosis.h"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <limits>
#include <thread>

#include "explain/group_times.h"
#include "explain/roofline/probes.h"
#include "explain/state.h"
#include "runtime/registry.h"
#include "tests/common/sanitizers.h"
#include "tests/common/thrown.h"
#include "tests/explain/support.h"

namespace kiln::testing {
namespace {

using analysis::Bound;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

const CacheOptions kNoCache = {.mode = CacheMode::off};

Explanation measured(const Program& program, const std::string& schedule = "",
                     const ExplainOptions& options = {}) {
  return explain(program, Device::cpu(),
                 {.schedule = parse_schedule(schedule), .threads = 2, .cache = kNoCache}, options);
}

TEST(Verdicts, OfTheSuitesThreeKinds) {
  for (const auto& [name, bound] : {std::pair("matmul", Bound::compute),
                                    {"gemv", Bound::memory},
                                    {"tiny_add", Bound::overhead}}) {
    const Explanation explanation = measured(sample(name));
    const Explanation::Verdict verdict = explanation.groups().at(0).verdict.value();
    EXPECT_EQ(verdict.bound, bound) << explanation;
    EXPECT_EQ(verdict.seconds, explanation.seconds());
    EXPECT_GT(verdict.share, 0);
    EXPECT_FALSE(verdict.advice.empty());
  }
}

// With the workspace's poison for positions, the gather would fail and have no verdict.
TEST(Verdicts, EachGroupIsTimedOnWhatThoseBeforeItLeft) {
  const Explanation explanation =
      measured(parse("input x: f32[512, 512]\nindex i < 512, j < 512, k < 512\n"
                     "at(i) = argmax(k, x(i, k))\nrow(i, j) = x(at(i), j)\n"
                     "y(i, j) = sum(k, row(i, k) * x(k, j))\noutput y\n"),
               "at.in_memory()\nrow.in_memory()");
  const std::vector<Explanation::Group> groups = explanation.groups();
  ASSERT_EQ(groups.size(), 3);
  EXPECT_GT(groups[0].verdict.value().seconds, 0);
  EXPECT_NE(groups[1].verdict.value().bound, Bound::compute);
  EXPECT_EQ(groups[2].verdict.value().bound, Bound::compute);
}

TEST(Verdicts, ExampleInputsServeWhereRandomDataDoesNot) {
  const Program program = parse(
      "size N\ninput x: f32[8]\ninput at: i32[N]\nindex i < N\ny(i) = x(at(i) - 1000000)\noutput "
      "y\n");
  std::vector<float> x(8);
  std::vector<std::int32_t> at(40, 1000003);
  const Explanation explanation = measured(program, "", {.inputs = {x, at}});
  EXPECT_TRUE(explanation.seconds());
  EXPECT_EQ(explanation.sizes(), (Sizes{{"N", 40}}));
  at[7] = 0;
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [&] { measured(program, "", {.inputs = {x, at}}); }),
              HasSubstr("x"));
}

TEST(Verdicts, WhatCannotBeRunIsStillCounted) {
  const Explanation huge =
      measured(parse("input x: f32[1000000, 1000000]\nindex i < 1000000, k < 1000000\n"
                     "y(i) = sum(k, x(i, k))\noutput y\n"));
  EXPECT_THAT(to_string(huge), HasSubstr("half of the memory"));
  EXPECT_EQ(huge.groups().at(0).operations, 1e12);

  const Explanation faulting = measured(
      parse("input x: f32[8]\nindex i < 8\ny(i) = x(cast(i32, abs(x(i))) + 8)\noutput y\n"));
  EXPECT_THAT(to_string(faulting), HasSubstr("random data"));
  EXPECT_THAT(to_string(measured(sample("gemv"), "", {.measure = false})),
              HasSubstr("not measured: measuring is turned off"));
}

// However fast the machine, a thread that has no processor of its own loses time.
TEST(Probes, AChildThatIsForkedWhileTheyRunCanRunThemToo) {
  if (kSanitizer) GTEST_SKIP() << "the sanitizers' own locks do not survive a fork";
  runtime::Target target = runtime::find_target(Device::cpu(), "", false);
  target.chip = "one that has not been measured";
  const std::jthread measuring([&] { analysis::ceilings_of(target, 1, false); });
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(analysis::ceilings_of(target, 1, false).call_seconds > 0 ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(Load, IsSeenWhenThreadsOutnumberProcessors) {
  const int threads = 4 * static_cast<int>(std::thread::hardware_concurrency());
  const Explanation explanation =
      explain(sample("tiny_add"), Device::cpu(), {.threads = threads, .cache = kNoCache});
  EXPECT_THAT(to_string(explanation), HasSubstr("Other work took"));
}

class Diagnosing : public ::testing::Test {
 protected:
  // Reads `bytes` of an input, on both threads.
  static analysis::GroupWork work(double operations, double bytes) {
    return {.reads = {{"W", f32, bytes, true}},
            .least = {.total = operations, .by_type = {{f32, operations}}},
            .executed = {.operations = operations, .parallel_loops = 1, .tasks = 8}};
  }

  analysis::Diagnosis diagnosed(const analysis::GroupWork& group, double seconds,
                                const std::vector<codegen::KernelUsage>& kernels = {}) {
    return diagnose(group, kernels, seconds, machine);
  }

  analysis::RunContext machine = {
      {.threads = 2,
       .peaks = {{"f32", 100e9}, {"f64", 50e9}},
       .levels = {{"L2", 2e6, 200e9, 100e9, true},
                  {"memory", std::numeric_limits<double>::infinity(), 20e9, 10e9}},
       .call_seconds = 20e-9,
       .launch_seconds = 1e-6}};
};

TEST_F(Diagnosing, AWorkingSetIsJudgedAgainstTheCacheThatHoldsIt) {
  const analysis::Diagnosis cached = diagnosed(work(2e6, 2e6), 1);
  EXPECT_EQ(cached.roof.level, "L2");
  EXPECT_EQ(cached.verdict.bound, Bound::compute);
  EXPECT_DOUBLE_EQ(cached.roof.seconds, 2e6 / 100e9 + 1.02e-6);

  machine.ceilings.levels.insert(machine.ceilings.levels.begin() + 1, {"L3", 32e6, 80e9, 80e9});
  EXPECT_EQ(diagnosed(work(1, 24e6), 1).roof.level, "L3");
  EXPECT_EQ(diagnosed(work(1, 32e6), 1).roof.level, "memory");

  const auto [streamed, roof] = diagnosed(work(2e9, 2e9), 0.2);
  EXPECT_EQ(roof.level, "memory");
  EXPECT_EQ(streamed.bound, Bound::memory);
  EXPECT_NEAR(streamed.share, 0.5, 1e-4);
  EXPECT_THAT(streamed.advice, Contains(HasSubstr("100% of the bytes are those of W")));
  EXPECT_THAT(streamed.advice, Contains(HasSubstr("up to about 5 operations a byte")));
  EXPECT_THAT(streamed.advice, Contains(HasSubstr("up to 2.0 times")));
  EXPECT_THAT(diagnosed(work(2e9, 2e9), 0.11).verdict.advice, Not(Contains(HasSubstr("Tune"))));
  machine.origin = ScheduleOrigin::tuned;
  EXPECT_THAT(diagnosed(work(2e9, 2e9), 0.2).verdict.advice, Contains(HasSubstr("It is tuned")));
}

TEST_F(Diagnosing, TheScheduleMayBeWhatBoundsIt) {
  analysis::GroupWork repeating = work(2e9, 2e9);
  repeating.executed.operations *= 10;
  const auto [verdict, roof] = diagnosed(repeating, 0.2);
  EXPECT_EQ(verdict.bound, Bound::compute);
  EXPECT_EQ(roof.bound, Bound::memory);
  EXPECT_THAT(verdict.advice, Contains(HasSubstr("90% of its operations are repeated")));

  analysis::GroupWork small = work(1e4, 1e3);
  EXPECT_EQ(diagnosed(small, 1e-6).verdict.bound, Bound::overhead);
  EXPECT_THAT(diagnosed(small, 1e-6).verdict.advice, Contains(HasSubstr("on one thread")));
  small.executed = {.operations = 1e4};
  EXPECT_EQ(diagnosed(small, 1e-6).verdict.bound, Bound::compute);
}

TEST_F(Diagnosing, ProductsOfNarrowTypesAreJudgedAgainstTensorCores) {
  machine.gpu.emplace();
  machine.ceilings.peaks.push_back({"bf16 products", 1000e9});
  analysis::GroupWork product = work(1e12, 1e9);
  product.least.in_products[bf16] = 1e12;
  const auto [verdict, roof] = diagnosed(product, 2, {{.blocks = 500}});
  EXPECT_EQ(roof.peak, "bf16 products");
  EXPECT_NEAR(verdict.share, 0.5, 1e-4);
  EXPECT_THAT(verdict.advice, Not(Contains(HasSubstr("multiprocessors"))));
}

TEST_F(Diagnosing, AGpusKernelsMayBeWhatBoundsIt) {
  machine.gpu = {.multiprocessors = 100};
  EXPECT_THAT(diagnosed(work(1e12, 1e9), 50, {{.function = "k", .blocks = 8, .spill_bytes = 24}})
                  .verdict.advice,
              AllOf(Contains(HasSubstr("8 of 100 multiprocessors")),
                    Contains(HasSubstr("Each thread of k spills 24 bytes"))));

  // 1.5 us of arithmetic is more than one launch, and less than two.
  const codegen::KernelUsage kernel = {.blocks = 100};
  EXPECT_EQ(diagnosed(work(1.5e5, 10), 1, {kernel}).verdict.bound, Bound::compute);
  EXPECT_EQ(diagnosed(work(1.5e5, 10), 1, {kernel, kernel}).verdict.bound, Bound::overhead);
}

TEST(OnTheSimulator, ThereAreCountsButNoTimes) {
  if (!runtime::runtime_of(Device::Kind::cuda).is_simulated(Device::cuda())) GTEST_SKIP();
  const Explanation explanation =
      explain(sample("attention"), Device::cuda(), {.sizes = {{"T", 256}}, .cache = kNoCache});
  EXPECT_THAT(to_string(explanation), HasSubstr("simulated"));
  EXPECT_FALSE(explanation.seconds());
  double operations = 0;
  for (const Explanation::Group& group : explanation.groups()) operations += group.operations;
  EXPECT_EQ(operations, counted(sample("attention"), "", {{"T", 256}}).groups().at(0).operations);
}

// The simulator checks each access. What its clock says means nothing.
TEST(OnTheSimulator, TheProbesRun) {
  const runtime::Target target = runtime::find_target(Device::cuda(), "", false);
  const analysis::Ceilings ceilings =
      analysis::probe_gpu(target, {.trips = 2, .blocks_a_multiprocessor = 1, .bytes = 1e-4});
  EXPECT_EQ(ceilings.peaks.size(), 8);
  for (const auto& peak : ceilings.peaks) EXPECT_TRUE(std::isnormal(peak.operations_per_second));
  EXPECT_EQ(ceilings.levels.back().name, "memory");
}

TEST(OnTheSimulator, EachGroupRunsAlone) {
  const Program program = parse(
      "input x: f32[16, 16]\nindex i < 16, j < 16, k < 16\n"
      "at(i) = argmax(k, x(i, k))\ny(i, j) = x(at(i), j)\noutput y\n");
  const CompileOptions options = {.schedule = parse_schedule("at.in_memory()"), .cache = kNoCache};
  const Explanation explanation = explain(program, Device::cuda(), options, {.measure = false});
  const analysis::ExplanationState& state = analysis::ExplanationState::of(explanation);
  const Kernel kernel = compile(program, Device::cuda(), options);
  tuner::Workload workload = tuner::Workload::generate(state.request.problem.program, {}, kernel);
  tuner::CacheFlusher flusher(Device::cuda(), 1);
  const analysis::GroupTimes times = analysis::time_groups(
      state.request, state.kernels.front().analysed, kernel, {workload, flusher}, 0);
  ASSERT_EQ(times.groups.size(), 2);
  EXPECT_TRUE(times.groups[0] && times.groups[1]);
  EXPECT_THAT(to_string(explanation), AllOf(HasSubstr("kernels   kiln_call_0\n\nGroup 2"),
                                            HasSubstr("kernels   kiln_call_1\n")));
}

}  // namespace
}  // namespace kiln::testing
