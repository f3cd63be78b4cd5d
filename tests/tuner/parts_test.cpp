// tune() of a large program, with the real worker.
#include <gmock/gmock.h>
#include <kiln/program.h>
#include <kiln/tune.h>

#include <cmath>

#include "dsl/ir_of.h"
#include "jit/parts.h"
#include "jit/records.h"
#include "tests/common/layered_program.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"
#include "tuner/measure/cache_flusher.h"
#include "tuner/measure/program_message.h"
#include "tuner/measure/workload.h"
#include "tuner/tune.h"
#include "tuner/worker/local_measurer.h"

namespace kiln::tuner {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Every candidate halves the time of what it is compared with, and the whole takes what the test
/// says. So the outcome does not depend on the machine.
class RiggedMeasurer : public LocalMeasurer {
 public:
  RiggedMeasurer(Task task, Device device, double later_wholes)
      : LocalMeasurer(std::move(task), device, 2), later_wholes_(later_wholes) {}

  std::vector<double> time_interleaved(int /*part*/, const std::vector<std::string_view>& objects,
                                       const InterleaveOptions& /*options*/,
                                       Timeouts /*timeouts*/) override {
    std::vector<double> seconds(objects.size(), 5e-4);
    seconds.front() = 1e-3;
    return seconds;
  }

  std::vector<double> time_wholes(std::span<const WholeCode> wholes,
                                  const InterleaveOptions& /*options*/,
                                  Timeouts timeouts) override {
    std::vector<double> seconds = LocalMeasurer::time_wholes(wholes, {}, timeouts);
    for (std::size_t n = 0; n < wholes.size(); ++n)
      seconds[n] = n == 0 ? 16e-3 : wholes[n].parts.empty() ? 14e-3 : later_wholes_;
    return seconds;
  }

 private:
  double later_wholes_;
};

class TuneByParts : public ::testing::Test {
 protected:
  [[nodiscard]] jit::PartedRequest parted(const Program& program) const {
    return jit::cut(jit::make_request(program, Device::cpu(), options_)).value();
  }

  /// It stops after the defaults and a few more trials. `whole` is the time of the whole with any
  /// other schedules than the defaults, which take 16 ms.
  TuneResult tune_briefly(double whole = 12e-3, TuneOptions options = {}) const {
    const int trials = static_cast<int>(parted(program_).parts.size()) + 3;
    options.budget = Seconds(600);
    options.sizes = options_.sizes;
    options.schedule = options_.schedule;
    options.cache = options_.cache;
    if (!options.progress)
      options.progress = [=](const TuneProgress& at) { return at.trials < trials; };
    const auto rigged = [=](Task task, Device device) {
      return std::make_unique<RiggedMeasurer>(std::move(task), device, whole);
    };
    return tune_with({.measurer = rigged}, program_, Device::cpu(), options);
  }

  [[nodiscard]] Kernel compiled() const { return compile(program_, Device::cpu(), options_); }

  testing::ScratchFolder folder_;
  Program program_ = parse(testing::layered_program());
  CompileOptions options_{.sizes = {{"T", 24}}, .cache = {.path = folder_.path("cache.db")}};
};

TEST(ProgramMessage, GivesBackTheSameProgram) {
  const auto program = ir::ir_of(parse(R"(size N = 8
    input x: f32[N, 2 * N]
    input at: i32[N]
    index i < N, k < 2 * N
    top(i) = max_over(k, x(i, k) * 0.1)
    y(i, k) = where(k < at(i), x(i, k) - top(i), -inf)
    output y in x, top)"));
  Message message;
  put_program(message, *program);
  const auto taken = take_program(message);
  EXPECT_EQ(ir::fingerprint(*taken), ir::fingerprint(*program));
  EXPECT_EQ(taken->sizes[0].declared, 8);
  for (std::size_t n = 0; n < program->tensors.size(); ++n) {
    EXPECT_EQ(taken->tensors[n].name, program->tensors[n].name);
    EXPECT_EQ(taken->tensors[n].value, program->tensors[n].value);
  }
}

TEST(RandomInputs, KeepADeepNetworkInRange) {
  std::string text = "input X0: f32[4, 256]\nindex i < 4, j < 256, k < 256\n";
  for (int n = 0; n < 40; ++n) {
    text += fmt::format(
        "input const W{0}: f32[256, 256]\ninput const v{0}: f32[256]\n"
        "X{1}(i, j) = sum(k, X{0}(i, k) * W{0}(k, j)) / sqrt(v{0}(j))\n",
        n, n + 1);
  }
  const Program program = parse(text + "output X40");
  const Kernel kernel = compile(program, Device::cpu(), {.cache = {.mode = CacheMode::off}});
  Workload workload = Workload::generate(ir::ir_of(program), {}, kernel);
  for (const float value : workload.outputs()[0].values<float>()) ASSERT_TRUE(std::isnormal(value));
}

TEST_F(TuneByParts, StoresEachPartUnderItsOwnKeyWithItsCode) {
  const Schedule untuned = compiled().schedule();
  const TuneResult first = tune_briefly();
  EXPECT_THAT(first.faults, IsEmpty());
  EXPECT_NE(first.schedule, untuned);
  EXPECT_EQ(std::pair(first.default_seconds, first.best_seconds), std::pair(16e-3, 12e-3));
  const jit::PartedRequest request = parted(program_);
  ASSERT_EQ(first.parts.size(), request.parts.size());
  EXPECT_LT(request.parts.size(), request.partition.steps.size());
  EXPECT_THAT(jit::winners_of(request.whole), IsEmpty());

  const std::int64_t compiles = jit::compile_count();
  const TuneResult second =
      tune(program_, Device::cpu(),
           {.sizes = options_.sizes, .budget = Seconds(1e-3), .cache = options_.cache});
  EXPECT_TRUE(second.from_cache);
  EXPECT_EQ(second.schedule, first.schedule);
  EXPECT_EQ(second.trials, first.trials);
  EXPECT_NEAR(second.default_seconds, first.default_seconds, 1e-9);
  EXPECT_EQ(compiled().origin(), ScheduleOrigin::tuned);
  EXPECT_EQ(compiled().schedule(), first.schedule);

  // A deeper model has the same parts.
  const Kernel deeper = compile(parse(testing::layered_program(24)), Device::cpu(), options_);
  EXPECT_EQ(deeper.origin(), ScheduleOrigin::tuned);
  EXPECT_EQ(jit::compile_count(), compiles);

  options_.cache.mode = CacheMode::strict;
  EXPECT_EQ(tune_briefly().schedule, first.schedule);
}

TEST_F(TuneByParts, StoresNoWinnerThatSlowsTheWholeDown) {
  const Schedule untuned = compiled().schedule();
  const TuneResult result = tune_briefly(17e-3);
  EXPECT_EQ(result.schedule, untuned);
  EXPECT_EQ(result.best_seconds, result.default_seconds);
  EXPECT_EQ(compiled().schedule(), untuned);
}

TEST_F(TuneByParts, AnInterruptedSearchLeavesItsTrialsAndNoWinner) {
  const int trials = static_cast<int>(parted(program_).parts.size()) + 2;
  int done = 0;
  const TuneResult first = tune_briefly(
      12e-3, {.progress = [&](const TuneProgress& at) { return (done = at.trials) > 0; },
              .interrupted = [&] { return done >= trials; }});
  EXPECT_EQ(compiled().origin(), ScheduleOrigin::automatic);
  EXPECT_EQ(compiled().schedule(), first.schedule);

  const TuneResult second = tune_briefly();
  EXPECT_EQ(second.resumed_trials, first.trials);
  EXPECT_NE(second.schedule, first.schedule);
}

TEST_F(TuneByParts, AWinnerOfTheWholeAsOneKernelStaysUntilThePartsAreFaster) {
  const jit::Request whole = parted(program_).whole;
  whole.store->put_tuning(
      {.key = jit::tuning_key(whole),
       .schedule = schedules::to_text(planner::plan(whole.problem, {}).numbered),
       .search_seconds = 1});
  EXPECT_THAT(tune_briefly(15e-3).parts, IsEmpty());
  EXPECT_TRUE(jit::is_tuned_whole(parted(program_)));
  EXPECT_GT(jit::winners_of(whole).at(0).search_seconds, 1);

  const TuneResult faster = tune_briefly(13e-3);
  EXPECT_EQ(compiled().schedule(), faster.schedule);
  EXPECT_FALSE(jit::is_tuned_whole(parted(program_)));
}

TEST_F(TuneByParts, WithRunTimeSizesLeavesTheVariantsAndTheGeneralCode) {
  options_.sizes = {};
  const TuneResult result = tune_briefly();
  EXPECT_THAT(result.faults, IsEmpty());
  const Kernel kernel = compiled();
  EXPECT_TRUE(kernel.from_cache());
  EXPECT_EQ(kernel.schedule(), result.schedule);
}

TEST_F(TuneByParts, KeepsToAPartialSchedule) {
  options_.schedule = parse_schedule("H3.in_memory().block(t, one_of(6, 12))");
  const TuneResult result = tune_briefly();
  EXPECT_EQ(compiled().origin(), ScheduleOrigin::tuned);
  EXPECT_EQ(compiled().schedule(), result.schedule);
  EXPECT_THAT(to_string(result.schedule), ::testing::ContainsRegex("block.0, (6|12)"));
}

TEST_F(TuneByParts, AFrozenCacheIsNotSearchedAndAStrictOneSaysWhatItLacks) {
  const Schedule untuned = compiled().schedule();
  options_.cache.mode = CacheMode::frozen;
  const TuneResult result = tune_briefly();
  EXPECT_EQ(result.trials, 0);
  EXPECT_EQ(result.schedule, untuned);
  options_.cache.mode = CacheMode::strict;
  EXPECT_THAT(testing::thrown(ErrorCode::cache, [&] { tune_briefly(); }),
              HasSubstr("has no winner"));
}

TEST_F(TuneByParts, ExamplesReachThePartsThatReadThem) {
  const auto ir = ir::ir_of(program_);
  std::vector<Array> inputs =
      random_inputs(*ir, std::vector<std::int64_t>{24}, Distribution::natural);
  inputs[0].values<std::int32_t>()[5] = 50;
  EXPECT_THAT(
      testing::thrown(ErrorCode::out_of_bounds,
                      [&] { tune_briefly(12e-3, {.inputs = {inputs.begin(), inputs.end()}}); }),
      HasSubstr("outside Table"));
}

TEST_F(TuneByParts, WeightsAreColdByWhatTheOtherStepsReadAndActivationsAreWarm) {
  const jit::PartedRequest request = parted(program_);
  std::vector<Work> work;
  for (const jit::Part& part : request.parts) work.push_back(work_of(part.request.problem));
  const Whole whole = whole_of(request, work, false);
  const std::size_t middle = whole.part_of_step[whole.part_of_step.size() / 2];
  // The weights take 295 kB.
  EXPECT_EQ(whole.cache_states[middle].evicted_bytes, 256 << 10);
  const ir::Program& own = *request.parts[middle].request.problem.program;
  for (int input = 0; input < own.input_count; ++input) {
    EXPECT_EQ(std::ranges::count(whole.cache_states[middle].warm_arguments, input) == 0,
              own.tensors[input].constant);
  }
  EXPECT_EQ(whole_of(request, work, true).cache_states[middle].evicted_bytes,
            CacheFlusher::bytes_to_empty(Device::cpu(), request.whole.problem.machine.threads));

  const TuneResult timed =
      tune(program_, Device::cpu(),
           {.sizes = options_.sizes, .budget = Seconds(1e-3), .cache = options_.cache});
  EXPECT_GT(timed.default_seconds, 0);
  EXPECT_THAT(timed.parts, Each(::testing::Field(&TunePart::trials, 1)));
}

}  // namespace
}  // namespace kiln::tuner
