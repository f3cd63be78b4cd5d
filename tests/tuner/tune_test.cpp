// tune() and the real worker.
#include <gmock/gmock.h>
#include <kiln/program.h>
#include <kiln/tune.h>

#include <array>
#include <filesystem>
#include <set>

#include "jit/compile.h"
#include "jit/records.h"
#include "support/worker/locate.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"
#include "tuner/measure/benchmark.h"
#include "tuner/stage_hashes.h"
#include "tuner/tune.h"
#include "tuner/worker/local_measurer.h"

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
    return jit::for_typical_call(
        jit::make_request(program, Device::cpu(), {.sizes = sizes, .cache = cache_}), {});
  }

  [[nodiscard]] std::vector<cache::Trial> stored(const Program& program,
                                                 const Sizes& sizes = {}) const {
    return cache::Store(cache_.path).trials_of(jit::tuning_key(request(program, sizes)));
  }

  /// Choices that the search would not try first: the last value of a plan's last knob.
  static Choices unusual(const Plan& plan) {
    return {{plan.knobs.back().name, plan.knobs.back().options.back()}};
  }

  static cache::Tuning unusual_winner(const jit::Request& request, double searched) {
    const Choices choices = unusual(planner::plan(request.problem, {}));
    return {.key = jit::tuning_key(request),
            .schedule = schedules::to_text(planner::plan(request.problem, {}, choices).numbered),
            .choices = choices,
            .search_seconds = searched,
            .label = jit::label_of(request.problem)};
  }

  /// With one compiler, the trials come in the order that they were proposed in.
  static std::unique_ptr<Measurer> in_order(Task task, Device device) {
    return std::make_unique<LocalMeasurer>(std::move(task), device, 1);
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
  const Choices choices = unusual(planner::plan(request(products(), sizes).problem, {}));
  cache::Store(cache_.path)
      .put_tuning({.key = jit::tuning_key(request(products(), {{"M", 640}})), .choices = choices});
  tune_with({.measurer = in_order}, products(), Device::cpu(), briefly({.sizes = sizes}, 2));
  EXPECT_EQ(stored(products(), sizes).at(1).choices, choices);
}

TEST_F(Tune, EqualLayersShareTheirChoicesWithinAProgramAndBetweenPrograms) {
  const Program layers = products(R"(D(i, j) = sum(k, C(i, k) * B(k, j))
    E(i, j) = max_over(k, D(i, k) + B(k, j))
    output C, D, E)");
  const planner::Problem one = request(products(), {{"M", 64}}).problem;
  const planner::Problem three = request(layers, {{"M", 64}}).problem;
  const Plan plan = planner::plan(one, {});
  const cache::StageChoices known = StageHashes(one, "chip").by_stage(plan, unusual(plan));

  const StageHashes stage_hashes(three, "chip");
  const Choices shared = stage_hashes.for_program(known);
  ASSERT_EQ(shared.size(), 2);
  EXPECT_EQ(stage_hashes.equivalence_class(shared.begin()->first),
            stage_hashes.equivalence_class(shared.rbegin()->first));
  EXPECT_TRUE(StageHashes(three, "other chip").for_program(known).empty());
  EXPECT_TRUE(StageHashes(request(layers, {{"M", 65}}).problem, "chip").for_program(known).empty());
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

TEST_F(Tune, AKernelThatTakesMinutesEndsWithTheBudgetOrWhenInterrupted) {
  const Program slow = parse(R"(input x: f32[4]
    index i < 4, j < 1000000, k < 1000000
    s(i, j) = sum(k, sin(x(i) * j + k))
    y(i) = sum(j, s(i, j))
    output y)");
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(tune(slow, Device::cpu(), {.budget = Seconds(0.1), .cache = cache_}).trials, 0);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("was not tuned"));

  for (const int questions : {1, 100}) {
    TuneOptions options = briefly();
    options.interrupted = [&, asked = 0]() mutable { return ++asked >= questions; };
    const TuneResult result = tune(slow, Device::cpu(), options);
    EXPECT_EQ(result.trials, 0);
    EXPECT_FALSE(result.schedule.empty());
  }
  EXPECT_TRUE(jit::winners_of(request(slow)).empty());
}

TEST_F(Tune, HasAWinnerInTheCacheFromItsFirstTrialOn) {
  TuneOptions options = briefly();
  options.progress = [&](const TuneProgress&) {
    EXPECT_EQ(jit::winners_of(request(scale())).size(), 1);
    return false;
  };
  tune(scale(), Device::cpu(), options);
}

TEST_F(Tune, AnInterruptedSearchThatFoundNothingLeavesTheEarlierWinner) {
  const cache::Tuning earlier = unusual_winner(request(scale()), 5);
  cache::Store(cache_.path).put_tuning(earlier);
  bool has_trial = false;
  TuneOptions options = briefly({.interrupted = [&] { return has_trial; }});
  options.progress = [&](const TuneProgress&) { return has_trial = true; };
  EXPECT_TRUE(tune(scale(), Device::cpu(), options).from_cache);
  EXPECT_EQ(jit::winners_of(request(scale())).at(0).schedule, earlier.schedule);
}

TEST_F(Tune, OfTwoSearchesAtOnceTheLongerKeepsItsWinner) {
  for (const double theirs : {1e-6, 1e6}) {
    const cache::Tuning other = unusual_winner(request(scale()), theirs);
    TuneOptions options = briefly({.retune = true});
    options.progress = [&](const TuneProgress&) {
      cache::Store(cache_.path).put_tuning(other);
      return false;
    };
    tune(scale(), Device::cpu(), options);
    EXPECT_EQ(jit::winners_of(request(scale())).at(0).search_seconds == theirs, theirs > 1);
  }
}

TEST_F(Tune, AWinnerThatCannotBeStoredStillServesThisProcess) {
  cache_.path = folder_.write("file", "") + "/cache.db";
  ::testing::internal::CaptureStderr();
  const TuneResult result = tune(scale(), Device::cpu(), briefly());
  const Kernel kernel = compile(scale(), Device::cpu(), {.cache = cache_});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("Not a directory"));
  EXPECT_EQ(kernel.origin(), ScheduleOrigin::tuned);
  EXPECT_EQ(kernel.schedule(), result.schedule);
}

TEST_F(Tune, AWinnerThatNoLongerFitsIsAHint) {
  const Sizes sizes = {{"M", 64}};
  using Change = void (*)(cache::Tuning&);
  const std::array<Change, 4> changes = {
      [](cache::Tuning& old) { old.schedule = "kiln schedule 1\n%99.tile(0, 2)\n"; },
      [](cache::Tuning& old) { old.key.fingerprint = "of its meaning in another release"; },
      [](cache::Tuning& old) { ++old.key.threads; },
      [](cache::Tuning& old) { old.key.chip += " fast-math"; }};
  for (int n = 0; const Change change : changes) {
    cache_.path = folder_.path(std::to_string(n++));
    cache::Tuning old = unusual_winner(request(products(), sizes), 1e6);
    change(old);
    const cache::Store store(cache_.path);
    store.put_tuning(old);
    EXPECT_EQ(compile(products(), Device::cpu(), {.sizes = sizes, .cache = cache_}).origin(),
              ScheduleOrigin::automatic);
    EXPECT_EQ(store.find_tuning(old.key).value().schedule, old.schedule);

    tune_with({.measurer = in_order}, products(), Device::cpu(), briefly({.sizes = sizes}, 2));
    EXPECT_EQ(stored(products(), sizes).at(1).choices, old.choices) << n;
    EXPECT_TRUE(store.find_tuning(old.key));
  }
}

TEST_F(Tune, AStrictWinnerIsOnlyAHintForFastMath) {
  const CompileOptions fast = {.sizes = {{"M", 64}}, .cache = cache_, .fast_math = true};
  const cache::Tuning strict = unusual_winner(request(products(), fast.sizes), 1e6);
  const cache::Store store(cache_.path);
  store.put_tuning(strict);
  EXPECT_EQ(compile(products(), Device::cpu(), fast).origin(), ScheduleOrigin::automatic);

  tune_with({.measurer = in_order}, products(), Device::cpu(),
            briefly({.sizes = fast.sizes, .fast_math = true}, 2));
  const cache::TuningKey key = jit::tuning_key(jit::make_request(products(), Device::cpu(), fast));
  EXPECT_EQ(store.trials_of(key).at(1).schedule, strict.schedule);
  EXPECT_EQ(compile(products(), Device::cpu(), fast).origin(), ScheduleOrigin::tuned);
  EXPECT_EQ(store.find_tuning(strict.key).value().search_seconds, 1e6);
}

TEST_F(Tune, ASearchForRunTimeSizesLeavesAWinnerThatReliesOnConstantOnes) {
  const Program program = parse(R"(size N = 512, K = 3
    input x: f32[N, K]
    index i < N, k < K
    top(i) = max_over(k, x(i, k))
    y(i, k) = x(i, k) - top(i)
    output y)");
  const CompileOptions constant = {.sizes = {{"N", 512}, {"K", 3}}, .cache = cache_};
  const TuneResult first = tune(program, Device::cpu(), briefly({.sizes = constant.sizes}, 1));
  ASSERT_EQ(compile(program, Device::cpu(), {.cache = cache_}).origin(), ScheduleOrigin::automatic);

  tune(program, Device::cpu(), briefly({}, 1));
  EXPECT_EQ(compile(program, Device::cpu(), {.cache = cache_}).origin(), ScheduleOrigin::tuned);
  EXPECT_EQ(compile(program, Device::cpu(), constant).schedule(), first.schedule);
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
