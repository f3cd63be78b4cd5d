// Calling kernels. Their entry points are written by hand here, so that a test sees exactly what
// the runtime hands to generated code.
#include <gmock/gmock.h>
#include <kiln/kernel.h>
#include <kiln/program.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <thread>

#include "jit/compile.h"
#include "jit/request.h"
#include "runtime/cpu/executable.h"
#include "runtime/executable.h"
#include "tests/common/thrown.h"

namespace {
thread_local std::int64_t allocations = 0;
}

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(std::max<std::size_t>(bytes, 1));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace kiln::jit {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::thrown;
using Floats = std::vector<float>;

constexpr ErrorCode kArgument = ErrorCode::argument;

Floats counting(int count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

Kernel by_hand(std::string_view text, cpu::EntryPoints entries,
               const CompileOptions& options = {}) {
  const cpu::ByteCount none = [](const cpu::Context*) -> std::int64_t { return 0; };
  if (entries.workspace_bytes == nullptr) entries.workspace_bytes = none;
  if (entries.binding_bytes == nullptr) entries.binding_bytes = none;
  if (entries.constant_bytes == nullptr)
    entries.constant_bytes = [](const cpu::Context*, std::int64_t) -> std::int64_t { return 0; };
  if (entries.prepare == nullptr) entries.prepare = [](cpu::Context*) {};
  if (entries.run == nullptr) entries.run = [](cpu::Context*) {};
  const planner::Problem problem = make_request(parse(text), Device::cpu(), options).problem;
  return jit::kernel_of({cpu::make_executable(problem, entries)});
}

float* floats(const cpu::Context* context, int argument) {
  return static_cast<float*>(context->arguments[argument]);
}

constexpr std::string_view kDouble = R"(
  size M, N
  input X: f32[M, N]
  index i < M, j < N
  Y(i, j) = 2 * X(i, j)
  output Y)";

/// Where the last call on this thread found X.
thread_local const void* last_input = nullptr;

/// It goes through the workspace, and shares its rows among threads.
constexpr cpu::EntryPoints kDoubleEntries{
    .workspace_bytes = [](const cpu::Context* c) { return c->threads * c->sizes[1] * 4; },
    .run =
        [](cpu::Context* context) {
          last_input = context->arguments[0];
          const cpu::Task row = [](cpu::Context* c, std::int64_t i, std::int64_t worker) {
            const std::int64_t n = c->sizes[1];
            if (n == 0) return;
            EXPECT_EQ(reinterpret_cast<std::uintptr_t>(c->workspace) % cpu::kAlignment, 0);
            float* scratch = reinterpret_cast<float*>(c->workspace) + (worker * n);
            std::memcpy(scratch, floats(c, 0) + (i * c->strides[0]), n * 4);
            for (int j = 0; j < n; ++j) scratch[j] *= 2;
            std::memcpy(floats(c, 1) + (i * c->strides[2]), scratch, n * 4);
          };
          context->parallel_for(context, row, context->sizes[0]);
        },
};

Kernel doubler(const CompileOptions& options = {}) {
  return by_hand(kDouble, kDoubleEntries, options);
}

TEST(Call, ReadsSizesAtEachCall) {
  const Kernel kernel = doubler();
  for (const int rows : {2, 3, 0, 2}) {
    Floats x = counting(rows * 3);
    Floats y(x.size());
    kernel({{x, {rows, 3}}}, {{y, {rows, 3}}});
    for (std::size_t i = 0; i < x.size(); ++i) EXPECT_EQ(y[i], 2 * x[i]);
    EXPECT_THAT(kernel.output_shapes({{x, {rows, 3}}}), ElementsAre(Dims(rows, 3)));
  }
}

TEST(Call, RefusesWhatDoesNotFitAndWritesNothing) {
  const Kernel kernel = doubler({.sizes = {{"N", 3}}});
  Floats x = counting(6);
  Floats y(6, -1);
  const Buffer in(x, {2, 3});
  const Buffer out(y, {2, 3});
  std::vector<double> wide(6);
  Floats elsewhere(6);
  std::byte few[4];
  const auto refusal = [&](Buffers inputs, Buffers outputs, const CallOptions& options = {}) {
    // A good call comes first, so that the bad one meets the fast path.
    kernel({in}, {{elsewhere, {2, 3}}});
    return thrown(kArgument, [&] { kernel(inputs, outputs, options); });
  };
  EXPECT_EQ(refusal({in, in}, {out}), "expected 1 input (X), but got 2");
  EXPECT_EQ(refusal({in, out}, {}), "expected 1 input (X), but got 2");
  EXPECT_EQ(refusal({in}, {}), "expected 1 output (Y), but got 0");
  EXPECT_EQ(refusal({{wide, {2, 3}}}, {out}), "input X is f32, but was given a buffer of f64");
  EXPECT_EQ(refusal({x}, {out}), "X has rank 2, but was given a buffer of shape [6]");
  EXPECT_EQ(refusal({in}, {{std::as_const(y), {2, 3}}}), "output Y was given a read-only buffer");
  EXPECT_EQ(refusal({{x.data(), {2, 3}, {.device = Device::cuda(1)}}}, {out}),
            "input X is on cuda:1, but the kernel runs on the cpu");
  EXPECT_EQ(refusal({in}, {{y.data(), {1, 3}}}),
            "size M is 2 by dimension 0 of X, but 1 by dimension 0 of Y");
  EXPECT_EQ(refusal({{x, {3, 2}}}, {out}),
            "size N is 3 as the kernel was compiled, but 2 by dimension 1 of X");
  EXPECT_EQ(refusal({in}, {out}, {.sizes = {{"M", 5}}}),
            "size M is 2 by dimension 0 of X, but 5 in the call's options");
  EXPECT_EQ(refusal({in}, {out}, {.sizes = {{"Q", 5}}}),
            "the program uses no size called 'Q'; it has M, N");
  EXPECT_THAT(refusal({in}, {out}, {.threads = -1}), HasSubstr("the thread count is -1"));
  EXPECT_THAT(refusal({in}, {out}, {.workspace = few}), HasSubstr("the workspace has 4 bytes"));
  EXPECT_EQ(refusal({out}, {out}), "output Y overlaps input X");
  EXPECT_THAT(refusal({in}, {{y.data(), {2, 3}, {.strides = {2, 1}}}}),
              HasSubstr("output Y overlaps itself"));
  EXPECT_THAT(refusal({{x.data(), {2, 3}, {.strides = {INT64_MIN, 1}}}}, {out}),
              HasSubstr("larger than any memory"));
  EXPECT_THAT(y, Each(-1));
}

TEST(Call, CopiesWhatTheCodeCannotReadWhereItLies) {
  Floats x = counting(12);
  const auto doubled = [&](const Kernel& kernel, int first, const Dims& strides) {
    Floats y(4);
    kernel({{&x[first], {2, 2}, {.strides = strides}}}, {{y, {2, 2}}});
    return y;
  };
  for (const bool declared : {false, true}) {
    const Kernel kernel = declared ? doubler({.strided = {"X"}}) : doubler();
    EXPECT_THAT(doubled(kernel, 0, {4, 1}), ElementsAre(0, 2, 8, 10));
    EXPECT_EQ(last_input == x.data(), declared);
    EXPECT_THAT(doubled(kernel, 0, {5, 1}), ElementsAre(0, 2, 10, 12));
    EXPECT_THAT(doubled(kernel, 0, {1, 2}), ElementsAre(0, 4, 2, 6));
    EXPECT_THAT(doubled(kernel, 4, {-4, 1}), ElementsAre(8, 10, 0, 2));
    EXPECT_THAT(doubled(kernel, 0, {0, 1}), ElementsAre(0, 2, 0, 2));
    EXPECT_NE(last_input, x.data());
  }
}

TEST(Call, WritesOnlyAnOutputsOwnElementsEvenBetweenTheInputs) {
  for (const Kernel& kernel : {doubler(), doubler({.strided = {"X", "Y"}})}) {
    Floats both = counting(10);
    kernel({{both.data(), {2, 2}, {.strides = {5, 1}}}}, {{&both[2], {2, 2}, {.strides = {5, 1}}}});
    EXPECT_THAT(both, ElementsAre(0, 1, 0, 2, 4, 5, 6, 10, 12, 9));
  }
}

TEST(Call, UsesTheCallersWorkspaceAtAnyAlignment) {
  const Kernel kernel = doubler({.threads = 1});
  Floats x = counting(64);
  Floats y(64);
  const Buffer in(x, {1, 64});
  const Buffer out(y, {1, 64});
  const std::size_t bytes = kernel.workspace_bytes({in});
  EXPECT_GT(kernel.workspace_bytes({in}, {out}, {.threads = 2}), bytes);
  for (std::size_t shift = 0; shift < cpu::kAlignment; ++shift) {
    std::vector<std::byte> memory(shift + bytes + 1, std::byte{0xff});
    kernel({in}, {out}, {.workspace = std::span(memory).subspan(shift, bytes)});
    EXPECT_EQ(y[63], 126);
    EXPECT_NE(memory[shift + (bytes / 2)], std::byte{0xff});
    EXPECT_EQ(memory.back(), std::byte{0xff});
  }
  Floats shared(1000);
  const CallOptions overlapping{.workspace = std::as_writable_bytes(std::span(shared))};
  EXPECT_EQ(thrown(kArgument, [&] { kernel({{shared.data(), {1, 64}}}, {out}, overlapping); }),
            "the workspace overlaps X");
}

TEST(Call, UsesTheCallersExecutorAndSurvivesItsFailure) {
  const Kernel kernel = doubler();
  Floats x = counting(5);
  Floats y(5);
  int jobs = 0;
  const Executor backwards = [&](int count, const std::function<void(int)>& job) {
    for (jobs = count; count > 0;) job(--count);
  };
  kernel({{x, {5, 1}}}, {{y, {5, 1}}}, {.threads = 3, .executor = backwards});
  EXPECT_EQ(jobs, 3);
  EXPECT_THAT(y, ElementsAre(0, 2, 4, 6, 8));

  const Executor broken = [](int, const auto&) { throw std::logic_error("no threads today"); };
  EXPECT_THROW(kernel({{x, {5, 1}}}, {{y, {5, 1}}}, {.threads = 3, .executor = broken}),
               std::logic_error);
}

TEST(Call, RepeatedAllocatesNothing) {
  const Kernel kernel = doubler({.threads = 2});
  Floats x = counting(12);
  Floats y(6);
  const auto call = [&](int first) {
    kernel({{&x[first], {2, 3}, {.strides = {1, 2}}}}, {{y, {2, 3}}});
  };
  call(0);
  const std::int64_t before = allocations;
  call(6);
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(y[0], 12);
}

TEST(Call, ManyThreadsShareOneKernel) {
  const Kernel kernel = doubler({.threads = 3});
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> callers;
    for (int columns = 1; columns <= 8; ++columns) {
      callers.emplace_back([&, columns] {
        const Floats x = counting(7 * columns);
        for (int call = 0; call < 200; ++call) {
          Floats y(x.size());
          kernel({{x, {7, columns}}}, {{y, {7, columns}}});
          for (std::size_t i = 0; i < x.size(); ++i) wrong += y[i] != 2 * x[i] ? 1 : 0;
        }
      });
    }
  }
  EXPECT_EQ(wrong, 0);
}

TEST(Call, AnOutputInPlaceMeansTheSameWhereverItLies) {
  const cpu::Entry set_first = [](cpu::Context* c) {
    EXPECT_EQ(c->arguments[0], c->arguments[2]);
    floats(c, 2)[0] = floats(c, 1)[0];
  };
  const Kernel kernel =
      by_hand("input X: f32[3]\ninput v: f32[]\nY = scatter(X, {0}, v())\noutput Y in X",
              {.run = set_first});
  float nine = 9;
  const Buffer v(&nine, {});

  Floats x = counting(6);
  Floats y(3);
  const Buffer front(x.data(), {3});
  const Buffer odd(&x[1], {3}, {.strides = {2}});
  kernel({front, v}, {y});
  EXPECT_THAT(y, ElementsAre(9, 1, 2));
  kernel({odd, v}, {y});
  EXPECT_THAT(y, ElementsAre(9, 3, 5));
  EXPECT_EQ(x, counting(6));
  kernel({odd, v}, {odd});
  kernel({front, v}, {front});
  EXPECT_THAT(x, ElementsAre(9, 9, 2, 3, 4, 5));

  EXPECT_EQ(thrown(kArgument, [&] { kernel({front, v}, {odd}); }),
            "output Y overlaps input X without being the same view of it");
  EXPECT_EQ(thrown(kArgument, [&] { kernel({front, {&x[1], {}}}, {front}); }),
            "output Y overlaps input v");
}

TEST(Call, ConstantsArePackedOnceWhenBoundAndAtEachCallOtherwise) {
  static int prepared;
  prepared = 0;
  const Kernel kernel = by_hand(
      "size N\ninput const w: f32[N]\ninput x: f32[N]\nindex i < N\ny(i) = w(i) * x(i)\noutput y",
      {.constant_bytes = [](const cpu::Context* c,
                            std::int64_t n) { return n == 0 ? 4 * c->sizes[0] : 0; },
       .prepare =
           [](cpu::Context* c) {
             ++prepared;
             std::memcpy(c->constants[0], c->arguments[0], 4 * c->sizes[0]);
           },
       .run =
           [](cpu::Context* c) {
             const auto* w = static_cast<float*>(c->constants[0]);
             for (int i = 0; i < c->sizes[0]; ++i) floats(c, 2)[i] = w[i] * floats(c, 1)[i];
           }});
  Floats w = counting(4);
  Floats x = {10, 10};
  Floats y(2);
  const Buffer odd(&w[1], {2}, {.strides = {2}});
  const Kernel bound = kernel.bind({odd});
  w = {0, 5, 0, 7};
  bound({x}, {y});
  bound({x}, {y});
  EXPECT_THAT(y, ElementsAre(10, 30));
  EXPECT_EQ(prepared, 1);
  kernel({odd, x}, {y});
  EXPECT_THAT(y, ElementsAre(50, 70));

  EXPECT_EQ(thrown(kArgument, [&] { bound({w}, {y}); }),
            "size N is 2 by dimension 0 of w, but 4 by dimension 0 of x");
  EXPECT_EQ(thrown(kArgument, [&] { bound({odd, x}, {y}); }), "expected 1 input (x), but got 2");
  EXPECT_EQ(thrown(kArgument, [&] { (void)kernel.bind({}); }),
            "expected 1 constant input (w), but got 0");
}

TEST(Call, ConstantsWaitForACallIfTheirShapesLeaveASizeOpen) {
  static std::vector<std::int64_t> prepared_for;
  prepared_for.clear();
  const Kernel kernel = by_hand(
      "size K\ninput const w: f32[K / 2]\ninput x: f32[K]\nindex k < K / 2\n"
      "y() = sum(k, w(k) * x(k))\noutput y",
      {.constant_bytes = [](const cpu::Context* c,
                            std::int64_t n) { return n == 0 ? c->sizes[0] / 2 * 4 : 0; },
       .prepare =
           [](cpu::Context* c) {
             prepared_for.push_back(c->sizes[0]);
             std::memcpy(c->constants[0], c->arguments[0], c->sizes[0] / 2 * 4);
           },
       .run = [](cpu::Context* c) { *floats(c, 2) = static_cast<float*>(c->constants[0])[2]; }});
  const Kernel bound = kernel.bind({counting(3)});
  float y = 0;
  EXPECT_THAT(thrown(kArgument, [&] { bound({counting(8)}, {{&y, {}}}); }),
              HasSubstr("dimension 0 of w is 3, but must be 4"));
  bound({counting(6)}, {{&y, {}}});
  bound({counting(7)}, {{&y, {}}});
  EXPECT_EQ(y, 2);
  EXPECT_THAT(prepared_for, ElementsAre(6));
}

TEST(Call, AFaultNamesItsTensorAndLeavesTheKernelUsable) {
  const Kernel kernel = by_hand(
      "input at: i32[]\ninput Table: f32[4]\ny() = Table(at())\noutput y",
      {.run = [](cpu::Context* c) { c->fault = *static_cast<int*>(c->arguments[0]) < 4 ? 0 : 2; }});
  Floats table(4);
  float y = 0;
  int at = 4;
  const auto call = [&] { kernel({{&at, {}}, table}, {{&y, {}}}); };
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, call), HasSubstr("outside Table, of shape [4]"));
  at = 3;
  EXPECT_NO_THROW(call());
}

TEST(Call, ChecksWhatTheCodeTakesOnTrust) {
  Floats x(4);
  Floats y(5);
  const Kernel longer =
      by_hand("size M, N\ninput x: f32[M]\nindex i < N\ny(i) = x(i)\noutput y", {});
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [&] { longer({x}, {y}); }), HasSubstr("x"));

  const Kernel greedy =
      by_hand(kDouble, {.workspace_bytes = [](const cpu::Context*) -> std::int64_t { return -1; }});
  EXPECT_THAT(thrown(ErrorCode::resource, [&] { (void)greedy.workspace_bytes({{x, {2, 2}}}); }),
              HasSubstr("more workspace than the limit of 16 TiB with M = 2, N = 2"));
}

}  // namespace
}  // namespace kiln::jit
