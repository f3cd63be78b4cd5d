// The variants of a kernel with run-time sizes, with the real compiler and a cache of its own.
#include <gmock/gmock.h>
#include <kiln/kiln.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <latch>
#include <random>
#include <set>
#include <thread>
#include <tuple>

#include "jit/compile.h"
#include "jit/family.h"
#include "jit/shared_packing.h"
#include "planner/size_classes.h"
#include "tests/common/sanitizers.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"

namespace kiln::jit {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using testing::numbers_in;
using testing::program_from;
using testing::small_integers;
using testing::thrown;

Program row_sums() {
  return program_from(
      "size M, N; input x: f32[M, N]; index i < M, j < N; y(i) = sum(j, x(i, j));"
      "output y");
}

Program layer(const std::string& weights = "f32[K, N]", const std::string& read = "W(k, j)") {
  return program_from("size M, K, N; input X: f32[M, K]; input const W: " + weights +
                      "; index i < M, j < N, k < K; Y(i, j) = sum(k, X(i, k) * " + read +
                      "); output Y");
}

bool sums_rows(const Kernel& kernel, std::int64_t rows, std::int64_t columns) {
  const std::vector<float> x(rows * columns, 1);
  std::vector<float> y(rows);
  kernel({{x, {rows, columns}}}, {y});
  return std::ranges::count(y, columns) == rows;
}

std::int64_t compiles_of(const std::function<void()>& work) {
  const std::int64_t before = compile_count();
  work();
  return compile_count() - before;
}

std::int64_t compiles_of_call(const Kernel& kernel, std::int64_t rows, std::int64_t columns) {
  return compiles_of([&] { EXPECT_TRUE(sums_rows(kernel, rows, columns)); });
}

class KernelVariants : public ::testing::Test {
 protected:
  [[nodiscard]] CompileOptions cached(CompileOptions options = {}) const {
    options.cache.path = folder_.path("cache.db");
    options.threads = 2;
    return options;
  }

  Kernel kernel(const CompileOptions& options = {}, const Program& program = row_sums()) const {
    return compile(program, Device::cpu(), cached(options));
  }

  testing::ScratchFolder folder_;
};

TEST(SizeClasses, EachHoldsItsSizeAndAGrowingLengthMeetsFew) {
  for (const bool on_gpu : {false, true}) {
    planner::Problem problem = make_request(row_sums(), Device::cpu(), {}).problem;
    if (on_gpu) problem.machine.gpu.emplace();
    const Classifier classifier(problem);
    std::set<std::string> labels;
    for (std::int64_t length = 0; length <= 4096; ++length) {
      for (const std::vector<std::int64_t>& sizes : {std::vector{length, 4096L}, {4096L, length}}) {
        problem.classes = classifier.of(sizes).classes;
        ASSERT_EQ(problem.classes.size(), 2);
        ASSERT_TRUE(planner::admits(problem.classes, sizes)) << length;
        for (const planner::SizeClass& of : problem.classes)
          ASSERT_TRUE(admits(of, representative(of))) << length;
        ASSERT_TRUE(planner::admits(classifier.of(sizes, 0, Grain::coarse).classes, sizes));
        if (sizes[1] == 4096 && length > 0) labels.insert(label_of_class(problem));
      }
    }
    EXPECT_LE(labels.size(), on_gpu ? 14 : 7);
    for (const std::int64_t huge : {ir::kMaxExtent - 1, ir::kMaxExtent}) {
      const std::vector<std::int64_t> sizes = {huge, huge};
      EXPECT_TRUE(planner::admits(classifier.of(sizes).classes, sizes));
    }
  }
}

TEST_F(KernelVariants, OneIsCompiledWhenItsClassIsFirstMet) {
  std::optional<Kernel> first;
  EXPECT_EQ(compiles_of([&] { first = kernel(); }), 1);
  EXPECT_EQ(compiles_of_call(*first, 3, 5), 0);
  EXPECT_EQ(compiles_of_call(*first, 100, 320), 1);
  EXPECT_EQ(compiles_of_call(*first, 65, 1024), 0);
  EXPECT_EQ(compiles_of_call(*first, 65, 1023), 1);
  EXPECT_EQ(compiles_of_call(*first, 257, 320), 1);

  for (const CacheMode mode : {CacheMode::read_write, CacheMode::frozen}) {
    const Kernel later = kernel({.cache = {.mode = mode}});
    EXPECT_EQ(compiles_of_call(later, 256, 272), 0);
    EXPECT_EQ(compiles_of_call(later, 99, 999), 0);
  }
}

TEST_F(KernelVariants, AFrozenCacheKeepsNoneAndAStrictOneCompilesNone) {
  kernel();
  const std::string before = folder_.read("cache.db");
  for (int n = 0; n < 2; ++n) {
    EXPECT_EQ(compiles_of_call(kernel({.cache = {.mode = CacheMode::frozen}}), 100, 320), 1);
    EXPECT_EQ(compiles_of_call(kernel({.cache = {.mode = CacheMode::strict}}), 100, 320), 0);
  }
  EXPECT_EQ(folder_.read("cache.db"), before);

  const CompileOptions strict = {.cache = {.mode = CacheMode::strict}};
  kernel({}, layer());
  const Array x = small_integers(f32, {70, 48});
  const Array w = small_integers(f32, {48, 80}, 1);
  const auto result = [&](const Kernel& unbound) {
    return numbers_in(testing::call(unbound.bind({w}), layer(), {x})[0]);
  };
  testing::Numbers general;
  EXPECT_EQ(compiles_of([&] { general = result(kernel(strict, layer())); }), 0);
  EXPECT_EQ(compiles_of([&] { EXPECT_EQ(result(kernel({}, layer())), general); }), 2);
  EXPECT_EQ(compiles_of([&] { EXPECT_EQ(result(kernel({}, layer())), general); }), 0);
}

TEST_F(KernelVariants, TheirNumberIsBounded) {
  for (const int most : {0, 2}) {
    const Kernel bounded = kernel({.cache = {.mode = CacheMode::off}, .max_variants = most});
    std::int64_t compiles = 0;
    for (const int rows : {1, 3, 9, 40, 200})
      for (const int columns : {4096, 4097}) compiles += compiles_of_call(bounded, rows, columns);
    EXPECT_EQ(compiles, most);
  }
  EXPECT_THAT(thrown(ErrorCode::argument, [&] { kernel({.max_variants = -1}); }),
              HasSubstr("max_variants is -1"));
}

TEST_F(KernelVariants, ACallHasTheSameBitsWhateverCameBefore) {
  std::mt19937 random(1);
  const Array x = testing::array_of(f32, {3, 30001}, [&](auto) { return random() * 0x1p-32; });
  const auto bits = [&](const Kernel& one) {
    return numbers_in(testing::call(one, row_sums(), {x})[0]);
  };
  kernel();
  const Kernel strict = kernel({.cache = {.mode = CacheMode::strict}});
  const testing::Numbers without_variant = bits(strict);

  const Kernel used = kernel();
  EXPECT_TRUE(sums_rows(used, 4, 20000));
  const testing::Numbers with_variant = bits(used);
  EXPECT_TRUE(sums_rows(used, 900, 64));
  EXPECT_EQ(bits(used), with_variant);
  EXPECT_EQ(bits(kernel({.cache = {.mode = CacheMode::off}})), with_variant);

  EXPECT_TRUE(sums_rows(strict, 3, 5));
  EXPECT_EQ(bits(strict), without_variant);
  EXPECT_EQ(bits(kernel({.cache = {.mode = CacheMode::strict}})), with_variant);
}

TEST_F(KernelVariants, ThreadsThatMeetAClassTogetherCompileItOnce) {
  const Kernel shared = kernel({.cache = {.mode = CacheMode::off}});
  const auto race = [&] {
    std::latch start(8);
    std::vector<std::jthread> threads;
    for (int n = 0; n < 8; ++n) {
      threads.emplace_back([&, n] {
        start.arrive_and_wait();
        EXPECT_TRUE(sums_rows(shared, 70 + n, n % 2 == 0 ? 320 : 321));
      });
    }
  };
  EXPECT_EQ(compiles_of(race), 2);
}

TEST_F(KernelVariants, AChildThatIsForkedDuringACompileMakesItsOwn) {
  if (testing::kThreadSanitizer) GTEST_SKIP() << "it cannot follow threads in a forked child";
  const Kernel shared = kernel({.cache = {.mode = CacheMode::off}});
  const std::jthread busy([&] {
    for (const int rows : {1, 3, 9, 40, 200, 600}) EXPECT_TRUE(sums_rows(shared, rows, 4096));
  });
  for (int round = 0; round < 4; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(sums_rows(shared, 70, 321) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST_F(KernelVariants, CodeRefusesACallOutsideItsClass) {
  Request request = make_request(row_sums(), Device::cpu(), {});
  request.problem.classes = {{}, {.least = 16, .most = 512, .multiple = 16}};
  const Kernel narrow = build_kernel(request.problem, planner::plan(request.problem, {}),
                                     *request.target.backend, Device::cpu());
  EXPECT_TRUE(sums_rows(narrow, 3, 32));
  for (const int columns : {0, 33, 528}) {
    EXPECT_THAT(thrown(ErrorCode::internal, [&] { sums_rows(narrow, 3, columns); }),
                HasSubstr("outside the class"));
  }
}

TEST_F(KernelVariants, ACacheAtARelativePathStaysWhereItWas) {
  namespace fs = std::filesystem;
  const fs::path before = fs::current_path();
  fs::current_path(folder_.path());
  const Kernel near = compile(row_sums(), Device::cpu(), {.cache = {.path = "cache.db"}});
  fs::create_directory("other");
  fs::current_path("other");
  EXPECT_TRUE(sums_rows(near, 100, 320));
  EXPECT_TRUE(fs::is_empty("."));
  fs::current_path(before);
}

TEST_F(KernelVariants, TheScheduleOfOneIsThatOfConstantSizes) {
  const Sizes sizes = {{"M", 1}, {"K", 1024}, {"N", 2048}};
  const Schedule constant = kernel({.sizes = sizes}, layer()).schedule();
  EXPECT_EQ(kernel({.typical_sizes = sizes}, layer()).schedule(), constant);
  const Explanation explanation =
      explain(layer(), Device::cpu(), cached({.typical_sizes = sizes}), {.measure = false});
  EXPECT_EQ(explanation.schedule(), constant);
  EXPECT_THAT(explanation.loops(), Not(HasSubstr("M")));
}

// Rows of three are summed with no loop, and so with no axis j.
TEST_F(KernelVariants, AScheduleNeedFitOnlyTheGeneralCodeOrTheTypicalVariant) {
  const Sizes points = {{"M", 5000}, {"N", 3}};
  EXPECT_TRUE(sums_rows(kernel({.schedule = parse_schedule("y.unroll(j, 2)")}), 5000, 3));

  const Program centred = program_from(
      "size M, N; input x: f32[M, N]; index i < M, j < N; top(i) = max_over(j, x(i, j));"
      "y(i, j) = x(i, j) - top(i); output y");
  const Schedule own = kernel({.typical_sizes = points}, centred).schedule();
  const Kernel given = kernel({.typical_sizes = points, .schedule = own}, centred);
  EXPECT_EQ(given.schedule(), own);
  for (const std::vector<std::int64_t>& sizes : {std::vector{5000L, 3L}, {70L, 90L}})
    EXPECT_EQ(testing::mismatch(given, centred, {small_integers(f32, sizes)}, sizes), "");
  EXPECT_NE(thrown(ErrorCode::schedule,
                   [&] {
                     kernel({.typical_sizes = points, .schedule = own, .max_variants = 0}, centred);
                   }),
            "no error");
}

TEST_F(KernelVariants, TuningLeavesAllThatAStrictKernelRuns) {
  const Sizes sizes = {{"M", 100}, {"N", 320}};
  const TuneResult best =
      tune(row_sums(), Device::cpu(),
           {.typical_sizes = sizes,
            .budget = std::chrono::minutes(10),
            .threads = 2,
            .cache = cached().cache,
            .progress = [](const TuneProgress& progress) { return progress.trials < 2; }});
  EXPECT_TRUE(best.faults.empty());
  const Kernel strict = kernel({.cache = {.mode = CacheMode::strict}});
  EXPECT_EQ(strict.origin(), ScheduleOrigin::tuned);
  EXPECT_EQ(strict.schedule(), best.schedule);
  EXPECT_EQ(compiles_of_call(kernel(), 100, 320), 0);
  EXPECT_EQ(compiles_of_call(kernel(), 90, 304), 0);
  // Only its general code is new.
  const Kernel other = kernel({.typical_sizes = {{"M", 9000}, {"N", 9000}}});
  EXPECT_EQ(compiles_of_call(other, 100, 320), 0);
}

TEST_F(KernelVariants, ThoseOfABoundKernelReadItsOnePacking) {
  constexpr std::int64_t kDepth = 200;
  constexpr std::int64_t kColumns = 530;
  const std::vector<std::tuple<Program, DType, Dims>> cases = {
      {layer(), f32, {kDepth, kColumns}},
      {layer("f32[N, K]", "W(j, k)"), f32, {kColumns, kDepth}},
      {layer("i8[N, K / 2]", "W(j, k / 2)"), i8, {kColumns, kDepth / 2}}};
  for (const auto& [program, type, shape] : cases) {
    const Array weights = small_integers(type, shape);
    const Kernel unbound = kernel({.cache = {.mode = CacheMode::off}}, program);
    const Kernel general = kernel({.max_variants = 0}, program);
    const Kernel bound = unbound.bind({Array::copy_of(weights, weights.type())});
    const Kernel second = unbound.bind({weights});
    for (const int rows : {1, 7, 130}) {
      const Array x = small_integers(f32, {rows, kDepth}, rows);
      const testing::Numbers expected =
          numbers_in(testing::call(general, program, {x, weights})[0]);
      const auto check = [&, &program = program](const Kernel& one) {
        Array y(f32, {rows, kColumns});
        std::vector<std::byte> workspace(one.workspace_bytes({x}));
        one({x}, {y}, {.workspace = workspace});
        EXPECT_EQ(numbers_in(y), expected) << rows << " rows of " << program;
      };
      EXPECT_EQ(compiles_of([&] { check(bound); }), 1);
      EXPECT_EQ(compiles_of([&] { check(second); }), 0);
    }
  }
}

TEST(SharedPacking, AVariantKeepsItsOwnTilesOverPanelsOfAnotherWidth) {
  const Sizes weights = {{"K", 200}, {"N", 528}};
  const auto request = [&](std::int64_t rows, const std::string& verbs) {
    return make_request(layer(), Device::cpu(),
                        {.sizes = weights,
                         .typical_sizes = {{"M", rows}},
                         .schedule = parse_schedule("Y.vectorize(j).stage_once(W)" + verbs),
                         .threads = 2,
                         .cache = {.mode = CacheMode::off}});
  };
  const planner::Plan packer = *untuned_candidate(request(500, ".tile(j, 32)")).plan();
  const std::vector<Candidate> candidates = {untuned_candidate(request(2, ".tile(j, 48)"))};
  const std::optional<LoweredPlan> shared = plan_with_packing_of(packer, candidates);
  ASSERT_TRUE(shared);
  EXPECT_EQ(shared->same_as, candidates.data());
  EXPECT_THAT(tile::to_text(*shared->module),
              ::testing::AllOf(HasSubstr("constant W.packed: f32["), HasSubstr("tile 48")));

  const Request& own = candidates[0].request;
  const Kernel kernel = build_kernel(own.problem, shared->plan, *own.target.backend, Device::cpu());
  EXPECT_EQ(testing::mismatch(kernel, layer(),
                              {small_integers(f32, {2, 200}), small_integers(f32, {200, 528}, 1)},
                              own.problem.typical),
            "");
}

}  // namespace
}  // namespace kiln::jit
