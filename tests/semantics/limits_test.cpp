// Programs at the limits that docs/limits.md states, and past them.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/kiln.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <set>

#include "tests/common/sanitizers.h"
#include "tests/common/thrown.h"

namespace kiln {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using testing::thrown;

const CacheOptions kNoCache = {.mode = CacheMode::off};
const std::string kHead = "size N\ninput x: f32[N]\nindex i < N, k < N\n";

std::string repeated(int count, const std::function<std::string(int)>& part) {
  std::string text;
  for (int n = 1; n <= count; ++n) text += part(n);
  return text;
}

// From t0 = x, where `step` defines t{0} from t{1}.
std::string chain(int count, std::string_view step) {
  return kHead + "t0(i) = x(i)\n" +
         repeated(count, [&](int n) { return fmt::format(fmt::runtime(step), n, n - 1) + "\n"; }) +
         fmt::format("output t{}", count);
}

std::vector<float> on_ones(const Program& program,
                           const CompileOptions& options = {.cache = kNoCache}) {
  const std::vector<float> x(40, 1);
  std::vector<float> y(x.size());
  compile(program, Device::cpu(), options)({x}, {y});
  return y;
}

// As large as a thread's stack is with musl.
void on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (testing::kSanitizer ? 2048 : 128) << 10);
  pthread_t thread = {};
  const auto run = [](void* given) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(given))());
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(Limits, ChainsAndDiamondsOfTenThousandStagesRunOnASmallStack) {
  const int stages = testing::kSanitizer ? 1200 : 10002;
  on_small_stack([&] {
    EXPECT_THAT(on_ones(parse(chain(stages, "t{0}(i) = t{1}(i) + x(i)"))), Each(stages + 1));
    const char* diamond =
        "a{0}(i) = t{1}(i) * 2\nb{0}(i) = t{1}(i) - x(i)\nt{0}(i) = a{0}(i) - b{0}(i)";
    EXPECT_THAT(on_ones(parse(chain(stages / 3, diamond))), Each(stages / 3 + 1));
  });
}

TEST(Limits, AChainOfClampedStencilsHasPlainBounds) {
  const Program program =
      parse(chain(30, "t{0}(i) = (t{1}(max(i - 1, 0)) + t{1}(min(i + 1, N - 1))) * 0.5 + 1"));
  EXPECT_THAT(on_ones(program), Each(31));
  const std::string loops =
      explain(program, Device::cpu(), {.typical_sizes = {{"N", 1 << 22}}, .cache = kNoCache},
              {.measure = false})
          .loops();
  EXPECT_LT(loops.size(), 30 * 1000) << loops.substr(0, 3000);
}

TEST(Limits, TheDeepestExpressionsNeedNoDeepStack) {
  const std::vector<std::pair<std::string, float>> cases = {
      {"x(i)" + repeated(990, [](int n) { return fmt::format(" + x(i) * {}", n % 2 + 2); }), 2476},
      {repeated(190, [](int) { return "abs("; }) + "x(i)" + std::string(190, ')'), 1},
      {repeated(95, [](int) { return "x(cast(i64, "; }) + "x(i)" + std::string(190, ')'), 1},
      {"x((i" + repeated(100, [](int n) { return fmt::format(" + i / {}", n + 1); }) + ") % N)",
       1}};
  on_small_stack([&] {
    for (const auto& [expression, value] : cases) {
      const Program program = parse(kHead + "y(i) = " + expression + "\noutput y");
      EXPECT_EQ(parse(to_string(program)), program);
      EXPECT_THAT(on_ones(program), Each(value));
      EXPECT_EQ(grad(program).outputs().size(), 1);
      EXPECT_THAT(explain(program, Device::cpu(), {.cache = kNoCache}, {.measure = false}).loops(),
                  HasSubstr("compute y"));
    }

    const Size n("N");
    const Tensor x = input("x", f32, {n});
    const Index i("i", n);
    Expr total = x(i);
    for (int term = 0; term < 990; ++term) total = total + 1;
    const Tensor y("y");
    y(i) = total;
    EXPECT_THAT(on_ones(Program({x}, {y})), Each(991));
  });
}

TEST(Limits, PastOneTheRefusalNamesIt) {
  EXPECT_THAT(thrown(ErrorCode::resource, [] { parse(chain(100000, "t{0}(i) = t{1}(i)")); }),
              HasSubstr("more tensors than the limit of 100000"));

  const Program sum = parse(kHead + "y(i) = sum(k, x(k) * x(i))\noutput y");
  for (const auto& [verb, limit] : {std::pair("unroll(k, 17)", "limit of 16"),
                                    {"tile(i, 1025)", "limit of 1024"},
                                    {"split(k, 4097)", "limit of 4096"},
                                    {"block(i, 64, 32, 16, 8, 4)", "at most 4"}}) {
    const Schedule schedule = parse_schedule(std::string("y.") + verb);
    EXPECT_THAT(thrown(ErrorCode::schedule,
                       [&] { on_ones(sum, {.schedule = schedule, .cache = kNoCache}); }),
                HasSubstr(limit));
  }
}

TEST(Limits, ASumMayHaveManyIndices) {
  const auto over = [](int count, int extent) {
    const std::string declared =
        repeated(count, [&](int n) { return fmt::format("index k{} < {}\n", n, extent); });
    const std::string list = repeated(count, [](int n) { return fmt::format(", k{}", n); });
    return parse(kHead + declared + "y(i) = sum({" + list.substr(2) + "}, x(i))\noutput y");
  };
  EXPECT_THAT(on_ones(over(31, 1)), Each(1));
  // The number of its terms does not fit 64 bits.
  EXPECT_EQ(compile(over(22, 8), Device::cpu(), {.cache = kNoCache}).origin(),
            ScheduleOrigin::automatic);
  EXPECT_THAT(thrown(ErrorCode::resource, [&] { on_ones(over(32, 1)); }),
              HasSubstr("y uses more indices at once than the limit of 32"));
}

TEST(Limits, AWorkspaceThatCannotBeHadIsAnError) {
  const Kernel kernel =
      compile(parse("size N\nindex i < N, j < N\nt(i, j) = cast(f32, i ^ j)\ny() = sum({i, j}, "
                    "t(i, j))\noutput y"),
              Device::cpu(), {.schedule = parse_schedule("t.in_memory()"), .cache = kNoCache});
  float y = 0;
  const auto call = [&](std::int64_t n) {
    return thrown(ErrorCode::resource, [&] { kernel({}, {{&y, {}}}, {.sizes = {{"N", n}}}); });
  };
  for (const int bits : {23, 31, 32, 40}) {
    EXPECT_THAT(call(std::int64_t{1} << bits), HasSubstr("workspace than the limit of 16 TiB"));
  }
  EXPECT_EQ(call(2), "no error");
  EXPECT_EQ(y, 2);
}

// 0 if it ran, 1 if it said that it could not, and anything else if the process died.
int status_with_spare_memory(std::size_t bytes) {
  const std::string text = chain(12, "s{0}() = sum(k, t{1}(k))\nt{0}(i) = s{0}() / 40");
  const pid_t child = fork();
  if (child == 0) {
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit limit = {pages * getpagesize() + bytes, RLIM_INFINITY};
    setrlimit(RLIMIT_AS, &limit);
    try {
      _exit(on_ones(parse(text))[0] == 1 ? 0 : 2);
    } catch (const Error& error) {
      _exit(error.code() == ErrorCode::resource ? 1 : 2);
    } catch (const std::bad_alloc&) {
      _exit(1);
    }
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

TEST(Limits, RunningOutOfMemoryIsAnError) {
  if (testing::kSanitizer) GTEST_SKIP() << "a sanitizer needs all of the address space";
  std::set<int> statuses;
  for (std::size_t bytes = 1 << 16; bytes < 1 << 27; bytes += bytes / 4) {
    statuses.insert(status_with_spare_memory(bytes));
  }
  EXPECT_THAT(statuses, ::testing::ElementsAre(0, 1));
}

}  // namespace
}  // namespace kiln
