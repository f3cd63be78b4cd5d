// Loops on the GPU.
#include <gmock/gmock.h>

#include "tests/common/thrown.h"
#include "tests/cuda/support.h"
#include "tests/cuda/trials.h"
#include "tests/programs/loop_cases.h"
#include "tests/programs/random_parts.h"

namespace kiln::testing {
namespace {

using cuda::kGpu;
using ::testing::HasSubstr;

Kernel on_gpu(std::string_view text, std::string_view schedule = "") {
  return compile(
      parse(text), kGpu,
      {.schedule = parse_schedule(schedule), .cache = {.mode = CacheMode::off}, .max_variants = 0});
}

TEST(LoopsProperty, HoldsForRandomPrograms) {
  const auto trial = [](std::uint64_t seed) {
    const RandomProgram source = random_loops(seed);
    SCOPED_TRACE(source.text);
    Random random(seed);
    const jit::PartedRequest parted = random_parts(source, kGpu, random);
    return check_call(jit::link(parted, jit::compile_parts(parted)), parted.whole.problem, source,
                      random);
  };
  EXPECT_GT(for_seeds(4, trial), 10);
}

TEST(Loops, AreRight) {
  Random random(1);
  for (const auto& [name, text, blocked] : kLoopCases) {
    SCOPED_TRACE(name);
    const RandomProgram source = with_inputs(std::string(text), random);
    EXPECT_GT(check_call(on_gpu(text, blocked), problem_of(text, gpu_here()), source, random), 0);
  }
}

// A step of three kernels is a graph, which must not keep the number of an earlier step.
TEST(Loops, ReplayNoGraphForAnotherStep) {
  const std::string text = R"(size N = 8, T = 6
input A: i32[N]
index i < N, t < T
Final = iterate(t, U = A) {
  V(i) = U(N - 1 - i) + t % 4
  W(i) = V((i + 1) % N) * 3
  next U(i) = cast(i32, W(N - 1 - i) - t)
}
output Final
)";
  Random random(2);
  EXPECT_GT(check_call(on_gpu(text, "V.in_memory()\nW.in_memory()"), problem_of(text, gpu_here()),
                       with_inputs(text, random), random),
            0);
}

TEST(Loops, ReportAFaultOnceAndCanBeInterrupted) {
  const Kernel kernel = on_gpu(R"(size T
input A: f32[4], at: i32[]
index i < 4, t < T
Final = iterate(t, U = A) {
  next U(i) = U(at()) + U(3 - i)
}
output Final
)");
  const DeviceArray start(kGpu, f32, {4});
  DeviceArray result(kGpu, f32, {4});
  const auto call = [&](std::int32_t at, std::int64_t steps) {
    kernel({start, Buffer(&at, {})}, {result}, {.sizes = {{"T", steps}}});
    synchronize(kGpu);
  };
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [&] { call(4, 5); }), HasSubstr("outside U"));
  call(1, 5);
  const InterruptScope scope([] { return true; });
  EXPECT_THAT(thrown(ErrorCode::interrupted, [&] { call(1, std::int64_t{1} << 40); }),
              HasSubstr("interrupted"));
}

}  // namespace
}  // namespace kiln::testing
