// Kernels in a process that has many threads, forks, or runs for long.
#include <gmock/gmock.h>
#include <kiln/kernel.h>
#include <kiln/program.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cfenv>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <latch>
#include <thread>

#include "tests/common/sanitizers.h"
#include "tests/common/scratch.h"

namespace kiln {
namespace {

constexpr int kSide = 96;

Program scaled_product(int factor) {
  return parse(
      "size N\ninput A: f32[N, N]\nindex i < N, j < N, k < N\n"
      "C(i, j) = sum(k, A(i, k) * A(k, j)) * " +
      std::to_string(factor) + "\noutput C");
}

Kernel parallel_product(int factor, const CacheOptions& cache) {
  return compile(scaled_product(factor), Device::cpu(),
                 {.sizes = {{"N", kSide}},
                  .schedule = parse_schedule("C.block(i, 12).parallel(i)"),
                  .threads = 4,
                  .cache = cache});
}

bool is_right(const Kernel& kernel, int factor) {
  const std::vector<float> ones(std::size_t{kSide} * kSide, 1);
  std::vector<float> c(ones.size());
  kernel({{ones, {kSide, kSide}}}, {{c, {kSide, kSide}}});
  return std::ranges::count(c, kSide * factor) == std::ssize(c);
}

TEST(Process, SixteenThreadsCompileAndCallAtOnce) {
  const testing::ScratchFolder folder;
  const CacheOptions cache{.path = folder.path("cache.db")};
  const Kernel shared = parallel_product(7, cache);
  std::latch start(16);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 16; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      // Some compile the same program at the same moment, and some load what others stored.
      for (const int factor : {thread % 4 + 2, thread + 2}) {
        const Kernel own = parallel_product(factor, cache);
        for (int call = 0; call < 10; ++call) {
          EXPECT_TRUE(is_right(own, factor));
          EXPECT_TRUE(is_right(shared, 7));
        }
      }
    });
  }
}

TEST(Process, AForkedChildRunsAParallelKernelAndCompilesAnother) {
  if (testing::kThreadSanitizer) GTEST_SKIP() << "it cannot follow threads in a forked child";
  const testing::ScratchFolder folder;
  const CacheOptions cache{.path = folder.path("cache.db")};
  const Kernel kernel = parallel_product(2, cache);
  // The fork may come at any moment of another thread's call, load or compile.
  const std::jthread busy([&](const std::stop_token& stop) {
    for (int n = 0; !stop.stop_requested(); ++n) {
      const int factor = n % 8 == 7 ? 100 + n : 2;
      EXPECT_TRUE(is_right(parallel_product(factor, cache), factor));
    }
  });
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(is_right(kernel, 2) && is_right(parallel_product(3 + round, cache), 3 + round) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0) << round;
  }
}

TEST(Process, TheCallersFloatModeChangesNoResultAndIsKept) {
  const std::vector<float> x(1 << 16, 0x1p-126F);
  std::vector<float> y(x.size());
  std::fenv_t usual;
  std::fegetenv(&usual);
  std::fesetround(FE_UPWARD);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON);
#endif
  const Program program =
      parse("size N\ninput x: f32[N]\nindex i < N\ny(i) = x(i) * 0.25 + x(i) * x(i)\noutput y");
  const Kernel kernel = compile(program, Device::cpu(),
                                {.schedule = parse_schedule("y.block(i, 256).parallel(i)"),
                                 .cache = {.mode = CacheMode::off}});
  std::vector<std::vector<float>> results;
  for (const int threads : {1, 4}) {
    kernel({x}, {y}, {.threads = threads});
    results.push_back(y);
  }
  kernel({x}, {y}, {.threads = 4, .executor = [](int count, const std::function<void(int)>& job) {
                      std::jthread([&] {
                        std::fesetround(FE_UPWARD);
                        job(count - 1);
                      }).join();
                      for (int n = 0; n < count - 1; ++n) job(n);
                    }});
  results.push_back(y);
  const int after = std::fegetround();
  std::fesetenv(&usual);
  EXPECT_EQ(after, FE_UPWARD);
  EXPECT_THAT(results, ::testing::Each(::testing::Each(0x1p-128F)));
}

struct Usage {
  std::int64_t resident_bytes = 0;
  std::int64_t mappings = 0;
};

Usage usage() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  std::ifstream maps("/proc/self/maps");
  return {pages * getpagesize(), std::count(std::istreambuf_iterator<char>(maps), {}, '\n')};
}

// A kernel that stayed would hold 40 KB and two mappings.
void expect_flat_memory(int count, CacheMode mode) {
  if (testing::kSanitizer) GTEST_SKIP() << "a sanitizer holds freed memory back";
  const testing::ScratchFolder folder;
  const auto make_and_drop = [&](int n) {
    const int constant = mode == CacheMode::off ? n : n % 4;
    const Kernel kernel =
        compile(parse("input x: i32[]\ny() = x() + " + std::to_string(constant) + "\noutput y"),
                Device::cpu(), {.cache = {.path = folder.path("cache.db"), .mode = mode}});
    const std::int32_t x = 1;
    std::int32_t y = 0;
    kernel({{&x, {}}}, {{&y, {}}});
    ASSERT_EQ(y, constant + 1);
  };
  for (int n = 0; n < 100; ++n) make_and_drop(n);
  const Usage before = usage();
  for (int n = 0; n < count; ++n) make_and_drop(n);
  const Usage after = usage();
  EXPECT_LT(after.resident_bytes - before.resident_bytes, 1 << 20);
  EXPECT_LT(after.mappings - before.mappings, 10);
}

TEST(Process, LoadedKernelsLeaveMemoryFlat) { expect_flat_memory(10000, CacheMode::read_write); }

TEST(Process, CompiledKernelsLeaveMemoryFlat) {
  const char* count = std::getenv("KILN_COMPILED_KERNELS");
  expect_flat_memory(count != nullptr ? std::stoi(count) : 500, CacheMode::off);
}

}  // namespace
}  // namespace kiln
