// tune() and the real worker.
#include <gmock/gmock.h>
#include <kiln/program.h>
#include <kiln/tune.h>

#include <filesystem>
#include <set>

#include "jit/compile.h"
#include "jit/records.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"
#include "tuner/lab/worker_lab.h"
#include "tuner/search/likeness.h"
#include "tuner/tuning.h"
#include "tuner/workload.h"

namespace kiln::tuner {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using testing::thrown;

Program scale() {
  return parse("size N = 4096\ninput x: f32[N]\nindex i < N\ny(i) = 2 * x(i)\noutput y");
}

Program products(const std::string& rest = "output C") {
  return parse(R"(
    size M, N = 48, K = 48
    input A: f32[M, K]
    input const B: f32[K, N]
    index i < M, j < N, k < K
    C(i, j) = sum(k, A(i, k) * B(k, j))
    )" + rest);
}

TEST(Worker, IsFoundRelativeToTheLibrary) {
  const testing::ScratchFolder prefix;
  EXPECT_THAT(thrown(ErrorCode::io, [&] { find_worker(prefix.path("lib/libkiln.so")); }),
              ::testing::AllOf(HasSubstr("tuning needs the program kiln-worker"),
                               HasSubstr(prefix.path("bin/kiln-worker"))));
  std::filesystem::create_directory(prefix.path("bin"));
  std::filesystem::create_symlink(find_worker(), prefix.path("bin/kiln-worker"));
  EXPECT_EQ(find_worker(prefix.path("lib/libkiln.so")), prefix.path("bin/kiln-worker"));
}

class Tune : public ::testing::Test {
 protected:
  /// It stops after a few trials, however slow the machine is.
  [[nodiscard]] TuneOptions briefly(TuneOptions options = {}, int trials = 3) const {
    options.budget = Seconds(600);
    options.cache = cache_;
    options.progress = [=](const TuneProgress& progress) { return progress.trials < trials; };
    return options;
  }

  [[nodiscard]] jit::Request request(const Program& program, const Sizes& sizes = {}) const {
    return jit::make_request(program, Device::cpu(), {.sizes = sizes, .cache = cache_});
  }

  [[nodiscard]] std::vector<cache::Trial> stored(const Program& program,
                                                 const Sizes& sizes = {}) const {
    return cache::Store(cache_.path).trials_of(jit::tuning_key(request(program, sizes)));
  }

  /// Choices that the search would not try first: the last value of a plan's last knob.
  static Choices unusual(const Plan& plan) {
    return {{plan.knobs.back().name, plan.knobs.back().options.back()}};
  }

  testing::ScratchFolder folder_;
  CacheOptions cache_{.path = folder_.path("cache.db")};
};

TEST_F(Tune, LeavesTheWinnerAndItsCodeInTheCache) {
  const Program product = products();
  const Sizes sizes = {{"M", 30}};
  const TuneResult first = tune(product, Device::cpu(), briefly({.sizes = sizes}));
  EXPECT_EQ(first.trials, 3);
  EXPECT_FALSE(first.from_cache);
  EXPECT_TRUE(first.faults.empty());
  EXPECT_GT(first.best_seconds, 0);
  EXPECT_LE(first.best_seconds, first.default_seconds);

  TuneOptions shorter{.sizes = sizes, .budget = Seconds(1e-3), .cache = cache_};
  const std::int64_t compiles = jit::compile_count();
  const TuneResult second = tune(product, Device::cpu(), shorter);
  const Kernel kernel = compile(product, Device::cpu(), {.sizes = sizes, .cache = cache_});
  EXPECT_EQ(jit::compile_count(), compiles);
  EXPECT_TRUE(second.from_cache);
  EXPECT_EQ(second.schedule, first.schedule);
  EXPECT_EQ(kernel.origin(), ScheduleOrigin::tuned);
  EXPECT_EQ(kernel.schedule(), first.schedule);
  EXPECT_GT(benchmark(product, kernel, sizes, Seconds()).median_seconds, 0);

  // The first search was stopped short of its budget, so asking for that again goes on with it.
  EXPECT_FALSE(tune(product, Device::cpu(), briefly({.sizes = sizes})).from_cache);
  shorter.retune = true;
  EXPECT_FALSE(tune(product, Device::cpu(), shorter).from_cache);
}

TEST_F(Tune, ALaterRunRepeatsNoTrialUnlessItsTimingsWouldDiffer) {
  const Sizes sizes = {{"M", 30}};
  const auto resumed = [&](const TuneOptions& options, int trials) {
    return tune(products(), Device::cpu(), briefly(options, trials)).resumed_trials;
  };
  EXPECT_EQ(resumed({.sizes = sizes}, 3), 0);
  const std::vector<cache::Trial> first = stored(products(), sizes);
  EXPECT_EQ(resumed({.sizes = sizes}, 5), 3);
  const std::vector<cache::Trial> all = stored(products(), sizes);
  ASSERT_GE(all.size(), first.size() + 2);
  EXPECT_TRUE(std::equal(first.begin(), first.end(), all.begin()));
  std::set<std::string> schedules;
  for (const cache::Trial& trial : all) EXPECT_TRUE(schedules.insert(trial.schedule).second);

  EXPECT_EQ(resumed({.typical_sizes = sizes}, 1), 0);
  EXPECT_GE(resumed({.sizes = sizes}, 1), 5);
  EXPECT_EQ(resumed({.sizes = sizes, .retune = true}, 1), 0);
}

TEST_F(Tune, StartsFromTheWinnerOfTheNearestSizesHoweverFar) {
  const Sizes sizes = {{"M", 64}};
  const Choices choices = unusual(schedules::plan(request(products(), sizes).problem, {}));
  cache::Store(cache_.path)
      .put_tuning({.key = jit::tuning_key(request(products(), {{"M", 640}})), .choices = choices});
  // With one compiler, the trials come in the order that they were proposed in.
  const auto lab = [](Assignment assignment, Device device) {
    return std::make_unique<WorkerLab>(std::move(assignment), device, 1);
  };
  tune_with({.lab = lab}, products(), Device::cpu(), briefly({.sizes = sizes}, 2));
  EXPECT_EQ(stored(products(), sizes).at(1).choices, choices);
}

TEST_F(Tune, EqualLayersShareTheirChoicesWithinAProgramAndBetweenPrograms) {
  const Program layers = products(R"(D(i, j) = sum(k, C(i, k) * B(k, j))
    E(i, j) = max_over(k, D(i, k) + B(k, j))
    output C, D, E)");
  const schedules::Problem one = request(products(), {{"M", 64}}).problem;
  const schedules::Problem three = request(layers, {{"M", 64}}).problem;
  const Plan plan = schedules::plan(one, {});
  const cache::StageChoices known = Likeness(one, "chip").by_stage(plan, unusual(plan));

  const Likeness likeness(three, "chip");
  const Choices shared = likeness.for_program(known);
  ASSERT_EQ(shared.size(), 2);
  EXPECT_EQ(likeness.kin(shared.begin()->first), likeness.kin(shared.rbegin()->first));
  EXPECT_TRUE(Likeness(three, "other chip").for_program(known).empty());
  EXPECT_TRUE(Likeness(request(layers, {{"M", 65}}).problem, "chip").for_program(known).empty());
}

TEST_F(Tune, AnExceptionFromTheCallbackKeepsTheBestSoFar) {
  TuneOptions options = briefly();
  options.progress = [](const TuneProgress&) -> bool { throw std::domain_error("interrupted"); };
  EXPECT_THROW(tune(scale(), Device::cpu(), options), std::domain_error);
  EXPECT_EQ(compile(scale(), Device::cpu(), {.cache = cache_}).origin(), ScheduleOrigin::tuned);
}

TEST_F(Tune, AWarmSearchDoesNotAnswerForAColdOne) {
  tune(scale(), Device::cpu(), briefly({}, 1));
  const TuneResult cold =
      tune(scale(), Device::cpu(), {.budget = Seconds(1e-3), .cache = cache_, .cold_caches = true});
  EXPECT_FALSE(cold.from_cache);
  EXPECT_EQ(cold.resumed_trials, 0);
  EXPECT_GT(cold.best_seconds, 0);
}

TEST_F(Tune, KeepsToAPartialSchedule) {
  const Schedule partial = parse_schedule("y.block(i, one_of(192, 320))");
  const TuneResult result = tune(scale(), Device::cpu(), briefly({.schedule = partial}));
  EXPECT_THAT(to_string(result.schedule), ::testing::ContainsRegex("block.i, (192|320)"));
  const Kernel kernel = compile(scale(), Device::cpu(), {.schedule = partial, .cache = cache_});
  EXPECT_EQ(kernel.origin(), ScheduleOrigin::tuned);
  EXPECT_TRUE(kernel.from_cache());
  EXPECT_FALSE(tune(scale(), Device::cpu(), {.budget = Seconds(1e-3), .cache = cache_}).from_cache);
}

TEST_F(Tune, AWinnerThatIsNoSlowerAlsoServesThoseWhoGiveNoSchedule) {
  const auto plain = [&] { return compile(scale(), Device::cpu(), {.cache = cache_}); };
  tune(scale(), Device::cpu(), briefly({.schedule = plain().schedule()}));
  EXPECT_EQ(plain().origin(), ScheduleOrigin::tuned);
}

TEST_F(Tune, TakesSizesFromExamplesAndNeverWritesThem) {
  const Program program =
      parse("size N\ninput x: f32[N]\nindex i < N\ny(i) = x(i) + 1\noutput y in x");
  std::vector<float> x(300, 5);
  EXPECT_TRUE(tune(program, Device::cpu(), briefly({.inputs = {x}})).faults.empty());
  EXPECT_THAT(x, Each(5));
  const Kernel kernel = compile(program, Device::cpu(), {.cache = cache_});
  EXPECT_EQ(kernel.origin(), ScheduleOrigin::tuned);
  EXPECT_TRUE(kernel.from_cache());
}

TEST_F(Tune, RefusesWhatItCannotTime) {
  const Program gather = parse(
      "size N\ninput Table: f32[4]\ninput id: i32[N]\nindex i < N\ny(i) = Table(id(i))\noutput y");
  std::vector<float> table(4);
  std::vector<int> ids = {1, 4};
  const auto refusal = [&](ErrorCode code, const TuneOptions& options) {
    return thrown(code, [&] { tune(gather, Device::cpu(), options); });
  };
  EXPECT_THAT(refusal(ErrorCode::argument, briefly()), HasSubstr("size N has no value"));
  EXPECT_THAT(refusal(ErrorCode::argument, {.budget = Seconds(-1)}), HasSubstr("budget is -1 s"));
  EXPECT_THAT(refusal(ErrorCode::resource, briefly({.sizes = {{"N", 2}}, .memory_limit = 1 << 20})),
              HasSubstr("more than the tuner's memory limit of 1 MiB"));
  EXPECT_EQ(refusal(ErrorCode::argument, briefly({.inputs = {table}})),
            "expected 2 example inputs (Table, id), but got 1");
  EXPECT_THAT(refusal(ErrorCode::out_of_bounds, briefly({.inputs = {table, ids}})),
              HasSubstr("outside Table"));
}

}  // namespace
}  // namespace kiln::tuner
