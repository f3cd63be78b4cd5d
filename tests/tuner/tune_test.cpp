// tune() and the real worker.
#include <gmock/gmock.h>
#include <kiln/program.h>
#include <kiln/tune.h>

#include <filesystem>

#include "jit/abi.h"
#include "jit/compile.h"
#include "jit/cpu/builder.h"
#include "jit/request.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"
#include "tuner/worker_lab.h"

namespace kiln::tuner {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using testing::thrown;

Program scale() {
  return parse("size N = 4096\ninput x: f32[N]\nindex i < N\ny(i) = 2 * x(i)\noutput y");
}

/// An object whose kiln_run is `run`.
std::string object_that(const std::function<void(cpu::Builder&, cpu::Pointer)>& run) {
  cpu::Builder builder(cpu::find_target(""));
  for (const char* name :
       {jit::kWorkspaceBytesSymbol, jit::kConstantBytesSymbol, jit::kPrepareSymbol}) {
    builder.function(name, 0, [](auto, auto) { return cpu::Value(); });
  }
  builder.function(jit::kRunSymbol, 0, [&](cpu::Pointer context, auto) {
    run(builder, context);
    return cpu::Value();
  });
  return builder.finish(cpu::Output::object);
}

/// Sets the first `count` elements of y to `factor` times x's.
std::string scaling(double factor, int count) {
  return object_that([&](cpu::Builder& b, cpu::Pointer context) {
    const cpu::Pointer arguments = b.load_pointer(context);
    const cpu::Pointer x = b.load_pointer(arguments);
    const cpu::Pointer y = b.load_pointer(b.offset(arguments, b.integer(1), i64));
    b.loop(b.integer(0), b.integer(count), 1, [&](cpu::Value i) {
      b.store(b.offset(y, i, f32), b.real(factor, f32) * b.load(b.offset(x, i, f32), f32));
    });
  });
}

TEST(Worker, SurvivesCandidatesThatCrashHangOrAreWrong) {
  const Program program = scale();
  WorkerLab lab(program, jit::make_request(program, Device::cpu(), {}).problem, {});
  const std::string right = scaling(2, 4096);
  lab.adopt(right);
  const auto verdict = [&](const std::string& object) {
    return thrown(ErrorCode::internal, [&] { lab.verify(object, kNoLimit); });
  };

  const std::string crashing = object_that([](cpu::Builder& b, cpu::Pointer context) {
    b.store(b.offset(context, b.integer(std::int64_t{1} << 62), u8), b.integer(0));
  });
  const std::string hanging = object_that([](cpu::Builder& b, cpu::Pointer context) {
    b.loop(b.integer(0), b.integer(INT64_MAX), 1, [&](cpu::Value) {
      b.store_atomic(b.offset(context, b.integer(offsetof(jit::Context, fault)), u8), b.integer(0));
    });
  });
  EXPECT_THAT(verdict(crashing), HasSubstr("it crashed"));
  EXPECT_THROW(lab.race({right, hanging}, {}, Seconds(0.1)), Timeout);
  EXPECT_THAT(verdict(scaling(2, 2048)), HasSubstr("wrong answer: y[4095]"));
  EXPECT_THAT(verdict(scaling(2.0001, 4096)), HasSubstr("wrong answer"));

  EXPECT_TRUE(lab.verify(right, kNoLimit));
  EXPECT_THAT(lab.race({right, scaling(2, 1)}, {}, kNoLimit), Each(::testing::Gt(0)));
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
  [[nodiscard]] TuneOptions briefly(TuneOptions options = {}) const {
    options.budget = Seconds(60);
    options.cache = cache_;
    options.progress = [](const TuneProgress& progress) { return progress.trials < 3; };
    return options;
  }

  testing::ScratchFolder folder_;
  CacheOptions cache_{.path = folder_.path("cache.db")};
};

TEST_F(Tune, LeavesTheWinnerAndItsCodeInTheCache) {
  const Program product = parse(R"(
    size M, N = 48, K = 40
    input A: f32[M, K]
    input const B: f32[K, N]
    index i < M, j < N, k < K
    C(i, j) = sum(k, A(i, k) * B(k, j))
    output C)");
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
  EXPECT_EQ(refusal(ErrorCode::argument, briefly({.inputs = {table}})),
            "expected 2 example inputs (Table, id), but got 1");
  EXPECT_THAT(refusal(ErrorCode::out_of_bounds, briefly({.inputs = {table, ids}})),
              HasSubstr("outside Table"));
}

}  // namespace
}  // namespace kiln::tuner
