// compile(), with the real compiler and a cache of its own.
#include <gmock/gmock.h>
#include <kiln/kernel.h>
#include <kiln/program.h>

#include <filesystem>
#include <random>

#include "codegen/llvm/backend.h"
#include "codegen/llvm/host.h"
#include "jit/compile.h"
#include "jit/records.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"

namespace kiln::jit {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::thrown;

Program scale(const std::string& output = "y", const std::string& factor = "2") {
  return parse("size N\ninput x: f32[N]\nindex i < N\n" + output + "(i) = " + factor +
               " * x(i)\noutput " + output);
}

class Compile : public ::testing::Test {
 protected:
  [[nodiscard]] CompileOptions cached(CompileOptions options = {}) const {
    options.cache.path = folder_.path("cache.db");
    if (options.threads == 0) options.threads = 2;
    return options;
  }

  Kernel kernel(const CompileOptions& options = {}, const Program& program = scale()) const {
    return compile(program, Device::cpu(), cached(options));
  }

  /// Stores a winner that is recognisable by its block size.
  void store_winner(const CompileOptions& options, int block) const {
    const Request request = make_request(scale(), Device::cpu(), cached(options));
    const auto said = schedules::parse_directives("y.block(i, " + std::to_string(block) + ")", "");
    store_text(options, schedules::to_text(planner::plan(request.problem, said).numbered));
  }

  void store_text(const CompileOptions& options, const std::string& text) const {
    const Request request = make_request(scale(), Device::cpu(), cached(options));
    ASSERT_TRUE(request.store->put_tuning({.key = tuning_key(request), .schedule = text}));
  }

  testing::ScratchFolder folder_;
};

std::vector<float> applied(const Kernel& kernel, const std::vector<float>& x) {
  std::vector<float> y(x.size());
  kernel({x}, {y});
  return y;
}

TEST_F(Compile, ASecondCompileLoadsTheCodeWhateverTheNames) {
  const std::int64_t before = compile_count();
  const Kernel first = kernel();
  const Kernel second = kernel({}, scale("renamed"));
  EXPECT_EQ(compile_count(), before + 1);
  EXPECT_FALSE(first.from_cache());
  EXPECT_TRUE(second.from_cache());
  EXPECT_EQ(second.origin(), ScheduleOrigin::automatic);
  EXPECT_THAT(to_string(second.schedule()), HasSubstr("renamed."));
  EXPECT_THAT(applied(second, {1, 2, 3}), ElementsAre(2, 4, 6));
}

TEST_F(Compile, WhateverChangesTheCodeMissesTheCache) {
  kernel({.typical_sizes = {{"N", 3}}});
  EXPECT_THAT(applied(kernel({.typical_sizes = {{"N", 3}}}, scale("y", "3")), {1}), ElementsAre(3));
  for (const CompileOptions& options : std::vector<CompileOptions>{
           {.sizes = {{"N", 3}}},
           {.typical_sizes = {{"N", 4}}},
           {.typical_sizes = {{"N", 3}}, .schedule = parse_schedule("y.block(i, 1)")},
           {.typical_sizes = {{"N", 3}}, .threads = 1},
           {.typical_sizes = {{"N", 3}}, .strided = {"x"}},
       }) {
    const Kernel changed = kernel(options);
    EXPECT_FALSE(changed.from_cache());
    EXPECT_THAT(applied(changed, {1, 2, 3}), ElementsAre(2, 4, 6));
  }
}

TEST_F(Compile, AMarkOnATensorMissesTheCache) {
  const auto loads = [&](const std::string& definition) {
    return kernel({}, parse("size N\ninput a: f32[N]\ninput b: f32[N]\nindex k < N\n" + definition +
                            "\ny() = s() + 1\noutput y"))
        .from_cache();
  };
  for (const bool is_second_time : {false, true}) {
    for (const char* mark : {"", "internal ", "recompute "}) {
      for (const char* term : {"a(k) * b(k)", "a(k) * a(k) * b(k)"})
        EXPECT_EQ(loads(std::string(mark) + "s() = sum(k, " + term + ")"), is_second_time) << mark;
    }
    EXPECT_EQ(loads("s() = sum(k, b(k) * a(k))"), is_second_time);
  }
}

TEST_F(Compile, AnotherTypeOrTargetMissesTheCache) {
  const auto twice = [](const std::string& type) {
    return parse("input x: " + type + "[4]\nindex i < 4\ny(i) = x(i) + x(i)\noutput y");
  };
  for (const char* type : {"f32", "i32", "f64"}) EXPECT_FALSE(kernel({}, twice(type)).from_cache());
  EXPECT_TRUE(kernel({}, twice("i32")).from_cache());
  if (cpu::find_target("avx2").runs_here) {
    EXPECT_FALSE(kernel({.target = "sse2"}, twice("i32")).from_cache());
  }
}

TEST_F(Compile, CodeForAnotherProcessorOrBuildIsNotLoaded) {
  const Request request = make_request(scale(), Device::cpu(), cached());
  const Request other = make_request(scale("y", "3"), Device::cpu(), cached());
  const std::string wrong = object_code(planner::plan(other.problem, {}), *other.target.backend);
  for (std::string cache::BinaryKey::* part :
       {&cache::BinaryKey::target, &cache::BinaryKey::build}) {
    cache::BinaryKey key = Candidate{request}.key();
    key.*part += "x";
    request.store->put_binary(key, "y", wrong);
  }
  cache::TuningKey elsewhere = tuning_key(request);
  elsewhere.chip = "Another chip";
  request.store->put_tuning({.key = elsewhere, .schedule = "kiln schedule 1\n"});
  const Kernel own = kernel();
  EXPECT_EQ(own.origin(), ScheduleOrigin::automatic);
  EXPECT_THAT(applied(own, {1, 2}), ElementsAre(2, 4));
}

TEST_F(Compile, ADamagedFileStillGivesTheRightAnswer) {
  store_winner({}, 192);
  kernel();
  const std::string sound = folder_.read("cache.db");
  std::vector<std::size_t> in_use;
  for (std::size_t at = 0; at < sound.size(); ++at) {
    if (sound[at] != 0) in_use.push_back(at);
  }
  std::minstd_rand random(1);
  int missed = 0;
  ::testing::internal::CaptureStderr();
  for (int round = 0; round < 60; ++round) {
    std::string damaged = sound;
    for (int flips = 0; flips < 3; ++flips) {
      char& byte = damaged[in_use[random() % in_use.size()]];
      byte = static_cast<char>(byte ^ (1 + random() % 255));
    }
    if (round % 4 == 0) damaged.resize(random() % sound.size());
    folder_.write("cache.db", damaged);
    const Kernel survivor = kernel();
    EXPECT_THAT(applied(survivor, {1, 2, 3}), ElementsAre(2, 4, 6));
    missed += survivor.from_cache() ? 0 : 1;
  }
  ::testing::internal::GetCapturedStderr();
  EXPECT_GT(missed, 20);
}

TEST_F(Compile, AFrozenCacheIsReadAndNeverWritten) {
  const CompileOptions frozen{.cache = {.mode = CacheMode::frozen}};
  EXPECT_THAT(applied(kernel(frozen), {4}), ElementsAre(8));
  EXPECT_EQ(folder_.listing(), "");
  kernel();
  EXPECT_TRUE(kernel(frozen).from_cache());
  for (int n = 0; n < 2; ++n) EXPECT_FALSE(kernel(frozen, scale("y", "3")).from_cache());
}

TEST_F(Compile, AStrictCacheSaysWhyItMisses) {
  const auto miss = [&](CompileOptions options, const Program& program = scale()) {
    options.cache.mode = CacheMode::strict;
    return thrown(ErrorCode::cache, [&] { kernel(options, program); });
  };
  EXPECT_THAT(miss({}), HasSubstr("has no code for y (N = 512): there is no such file"));
  kernel();
  const std::int64_t compiles = compile_count();
  EXPECT_EQ(miss({}), "no error");
  EXPECT_THAT(miss({.threads = 3}), HasSubstr("is for 2 threads, not 3"));
  EXPECT_THAT(miss({.sizes = {{"N", 9}}}), HasSubstr("y (N = 512), is for other sizes"));
  EXPECT_THAT(miss({.sizes = {{"N", 512}}}), HasSubstr("which sizes are constants"));
  EXPECT_THAT(miss({.strided = {"x"}}), HasSubstr("for dense arguments, not"));
  EXPECT_THAT(miss({.schedule = parse_schedule("y.serial()")}), HasSubstr("for another schedule"));
  EXPECT_THAT(miss({}, scale("y", "3")), HasSubstr("a constant or a type differs"));
  EXPECT_THAT(miss({}, scale("z", "3")), HasSubstr("no code for this computation"));
  std::filesystem::permissions(folder_.path("cache.db"), std::filesystem::perms::all);
  EXPECT_THAT(miss({}), HasSubstr("can be written by other users"));
  EXPECT_EQ(compile_count(), compiles);
}

TEST_F(Compile, AWinnerForOtherSizesDoesNotBreakAStrictCache) {
  const Sizes usual = {{"N", 512}};
  kernel({.typical_sizes = usual});
  store_winner({.sizes = {{"N", 3}}}, 2);
  const std::int64_t compiles = compile_count();
  EXPECT_THAT(
      applied(kernel({.typical_sizes = usual, .cache = {.mode = CacheMode::strict}}), {1, 2, 3}),
      ElementsAre(2, 4, 6));
  EXPECT_EQ(compile_count(), compiles);
  EXPECT_THAT(applied(kernel({.typical_sizes = usual}), {1, 2, 3}), ElementsAre(2, 4, 6));
  EXPECT_EQ(compile_count(), compiles + 1);
}

TEST_F(Compile, WithTheCacheOffNoFileIsMade) {
  EXPECT_THAT(applied(kernel({.cache = {.mode = CacheMode::off}}), {4}), ElementsAre(8));
  EXPECT_EQ(folder_.listing(), "");
}

TEST_F(Compile, UsesTheWinnerOfTheseSizesOrOfNearOnes) {
  store_winner({.sizes = {{"N", 1000}}}, 192);
  store_winner({.sizes = {{"N", 1600}}}, 320);
  const auto chosen = [&](const CompileOptions& options) {
    Request request = make_request(scale(), Device::cpu(), cached(options));
    const Selection selection = select_plan(request);
    return std::string(to_string(selection.origin)) + " " +
           schedules::to_text(selection.plan.named);
  };
  const auto is = [](const char* origin, const char* block) {
    return ::testing::AllOf(::testing::StartsWith(origin), HasSubstr(block));
  };
  EXPECT_THAT(chosen({.sizes = {{"N", 1000}}}), is("tuned", "192"));
  EXPECT_THAT(chosen({.typical_sizes = {{"N", 1600}}}), is("tuned", "320"));
  EXPECT_THAT(chosen({}), is("tuned", ""));
  EXPECT_THAT(chosen({.sizes = {{"N", 1100}}}), is("nearest", "192"));
  EXPECT_THAT(chosen({.sizes = {{"N", 3200}}}), is("nearest", "320"));
  EXPECT_THAT(chosen({.sizes = {{"N", 3201}}}), is("default", ""));
  EXPECT_THAT(chosen({.sizes = {{"N", 1000}}, .threads = 1}), is("default", ""));
  EXPECT_THAT(chosen({.sizes = {{"N", 1000}}, .strided = {"y"}}), is("default", ""));
  EXPECT_THAT(chosen({.sizes = {{"N", 1000}}, .schedule = parse_schedule("y.block(i, 64)")}),
              is("given", "64"));
}

TEST_F(Compile, EachCallUsesTheWinnerOfTheNearestSizes) {
  const Program program = parse(R"(
    size M, N
    input const w: f32[N]
    input x: f32[M]
    index i < M, j < N
    h(i) = x(i) + 1
    y(i, j) = h(i) * w(j)
    output y)");
  // Only a schedule that keeps h in memory needs a workspace.
  const auto store = [&](std::int64_t m, std::int64_t n, const char* text) {
    const Request request =
        make_request(program, Device::cpu(), cached({.sizes = {{"M", m}, {"N", n}}}));
    const auto plan = planner::plan(request.problem, schedules::parse_directives(text, ""));
    request.store->put_tuning(
        {.key = tuning_key(request), .schedule = schedules::to_text(plan.numbered)});
  };
  store(4, 2, "h.in_memory()");
  store(200, 2, "h.inlined()");
  store(5000, 2, "h.in_memory()");
  store(200, 900, "h.in_memory()");
  const std::vector<float> w = {2, 3};
  const Kernel open = kernel({.typical_sizes = {{"M", 200}, {"N", 2}}}, program);
  const Kernel fixed = kernel({.sizes = {{"M", 200}}, .typical_sizes = {{"N", 2}}}, program);

  const Kernel bound = open.bind({w});
  // Unless it is bound, w is packed at each call.
  const std::vector<float> typical(200);
  const std::size_t for_w = open.workspace_bytes({w, typical});
  for (const int m : {0, 2, 8, 100, 400, 2500, 10000}) {
    const std::vector<float> x(m, 4);
    const bool stored = m < 30 || m > 1000;
    if (m > 0) {
      EXPECT_EQ(open.workspace_bytes({w, x}) > for_w, stored) << m;
      EXPECT_EQ(bound.workspace_bytes({x}) > 0, stored) << m;
    }
    std::vector<float> y(2 * x.size());
    bound({x}, {{y, {m, 2}}});
    EXPECT_EQ(std::ranges::count(y, 10), m);
    EXPECT_EQ(std::ranges::count(y, 15), m);
  }
  const std::vector<float> wide(800);
  EXPECT_EQ(fixed.bind({w}).workspace_bytes({typical}), 0);
  EXPECT_GT(fixed.bind({wide}).workspace_bytes({typical}), 0);
}

TEST_F(Compile, TheKeyOfABinaryHoldsTheCoreThatItWasOrderedFor) {
  Request request = make_request(scale(), Device::cpu(), cached());
  const planner::Plan plan = planner::plan(request.problem, {});
  const cache::BinaryKey key = binary_key(request, plan);
  cpu::Target other = cpu::find_target("");
  other.tuning = "another core";
  request.target.backend = std::make_shared<codegen::LlvmBackend>(other);
  EXPECT_NE(binary_key(request, plan), key);
}

TEST_F(Compile, ALoadedKernelTellsTheScheduleThatItWasCompiledWith) {
  const Program counts = parse(
      "size N\ninput base: i32[8, 40]\ninput at: u8[N]\nindex i < N\n"
      "y = scatter_add(base, {0, at(i) % 40}, 1)\noutput y");
  const auto compiled = [&](const std::string& verbs) {
    return compile(counts, Device::cpu(),
                   cached({.schedule = parse_schedule("kiln schedule 1\n%2." + verbs)}));
  };
  const Kernel first = compiled("block(d0, 2)");
  const Kernel again = compiled("block(d0, 2)");
  EXPECT_TRUE(again.from_cache());
  EXPECT_EQ(to_string(again.schedule()), to_string(first.schedule()));
  EXPECT_FALSE(compiled("block(d1, 2)").from_cache());
}

TEST_F(Compile, AWinnerBelongsToItsPartialScheduleWhateverTheNames) {
  store_winner({.schedule = parse_schedule("y.block(i, one_of(64, 192))")}, 192);
  const auto origin = [&](const char* text) {
    return kernel({.schedule = parse_schedule(text)}, scale("z")).origin();
  };
  EXPECT_EQ(origin("z.block(i, one_of(64, 192))"), ScheduleOrigin::tuned);
  EXPECT_EQ(origin("z.block(i, one_of(64, 128))"), ScheduleOrigin::given);
}

TEST_F(Compile, AStoredScheduleThatIsNoLongerLegalIsAWarning) {
  for (const char* text : {"kiln schedule 1\n%999.block(7, 4)\n", "kiln schedule 99\n"}) {
    store_text({.sizes = {{"N", 2}}}, text);
    ::testing::internal::CaptureStderr();
    const Kernel fallback = kernel({.sizes = {{"N", 2}}});
    EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("cannot be used"));
    EXPECT_EQ(fallback.origin(), ScheduleOrigin::automatic);
    EXPECT_THAT(applied(fallback, {1, 2}), ElementsAre(2, 4));
  }
}

TEST_F(Compile, BindsPackedWeightsWhoseLengthOnlyACallTells) {
  const Program product = parse(R"(
    size M, N, K
    input X: f32[M, K]
    input const W: u8[N, K / 2]
    index i < M, j < N, k < K
    Y(i, j) = sum(k, X(i, k) * ((W(j, k / 2) >> (k % 2 * 4)) & 15))
    output Y)");
  const Kernel bound = kernel({.strided = {"X"}}, product)
                           .bind({{std::vector<std::uint8_t>{0x21, 0x43, 0x10, 0x00}, {2, 2}}});
  const std::vector<float> x = {1, 1, 1, 1, -9, 0, 1, 0, 2};
  std::vector<float> y(4);
  bound({{x.data(), {2, 4}, {.strides = {5, 1}}}}, {{y, {2, 2}}});
  EXPECT_THAT(y, ElementsAre(10, 1, 10, 1));
}

TEST_F(Compile, RefusesOptionsThatDoNotFit) {
  const auto refusal = [&](ErrorCode code, const CompileOptions& options) {
    return thrown(code, [&] { kernel(options); });
  };
  EXPECT_THAT(refusal(ErrorCode::argument, {.sizes = {{"M", 2}}}), HasSubstr("no size called 'M'"));
  EXPECT_EQ(refusal(ErrorCode::argument, {.sizes = {{"N", 2}}, .typical_sizes = {{"N", 3}}}),
            "size N is 2 as a constant, but 3 as a typical size");
  EXPECT_THAT(refusal(ErrorCode::argument, {.threads = 5000}), HasSubstr("from 1 to 1024"));
  EXPECT_THAT(refusal(ErrorCode::argument, {.strided = {"w"}}),
              HasSubstr("w cannot be strided, as it is none of the arguments: x, y"));
  EXPECT_THAT(refusal(ErrorCode::device, {.target = "mmx"}), HasSubstr("avx2"));
  EXPECT_THAT(thrown(ErrorCode::device, [] { compile(scale(), Device::cuda(99)); }),
              HasSubstr("cuda:99 cannot be used"));
}

TEST_F(Compile, AForeignTargetCannotBeRun) {
  const CompileOptions foreign{.target = cpu::find_target("neon").runs_here ? "avx2" : "neon"};
  EXPECT_THAT(thrown(ErrorCode::device, [&] { kernel(foreign); }), HasSubstr("cannot run code"));
}

}  // namespace
}  // namespace kiln::jit
