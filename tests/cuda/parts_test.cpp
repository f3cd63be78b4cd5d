// Large programs on the GPU.
#include <gmock/gmock.h>

#include "dsl/ir_of.h"
#include "tests/common/thrown.h"
#include "tests/cuda/support.h"
#include "tests/cuda/trials.h"
#include "tests/programs/layered.h"
#include "tests/programs/random_parts.h"

namespace kiln::testing {
namespace {

using cuda::kGpu;
using ::testing::HasSubstr;

const CompileOptions kUncached = {.sizes = {{"T", 5}}, .cache = {.mode = CacheMode::off}};

TEST(PartsProperty, HoldsForRandomPrograms) {
  const auto trial = [](std::uint64_t seed) {
    const RandomProgram source = random_program(5000 + seed);
    SCOPED_TRACE(source.text);
    Random random(seed);
    const jit::PartedRequest parted = random_parts(source, kGpu, random);
    return check_call(jit::link(parted, jit::compile_parts(parted)), parted.whole.problem, source,
                      random);
  };
  EXPECT_GT(for_seeds(10, trial), 100);
}

TEST(Parts, RunAsOneGraph) {
  Random random(1);
  const RandomProgram source = with_inputs(feed_forward(12), random);
  const Kernel unbound = compile(parse(source.text), kGpu, kUncached);
  EXPECT_GT(check_call(unbound, problem_of(source.text, gpu_here()), source, random), 0);

  std::vector<DeviceArray> inputs;
  inputs.reserve(source.inputs.size());
  for (const Array& input : source.inputs) inputs.push_back(DeviceArray::copy_of(input, kGpu));
  const Kernel kernel = unbound.bind(std::vector<Buffer>(inputs.begin() + 1, inputs.end()));
  DeviceArray y(kGpu, f32, {5, 16});
  kernel({inputs[0]}, {y});
  const cuda::Floats first = cuda::here(y);
  cuda::take_counters();
  kernel({inputs[0]}, {y});
  if (const auto counters = cuda::take_counters()) {
    EXPECT_EQ(counters->graph_launches, 1);
    EXPECT_GE(counters->launches, 12);
  }
  EXPECT_EQ(cuda::here(y), first);
}

TEST(Parts, AConstantStepReadsAStridedInputByItsOwnStrides) {
  Random random(2);
  const RandomProgram source = with_inputs(repeated(kRows, R"(input const U{n}: f32[16, 32]
W{n}(d, e) = sum(h, U{n}(d, h) * U{n}(e, h)) / 1024
x{n}(t, e) = x{m}(t, e) + sum(d, x{m}(t, d) * W{n}(d, e))
)",
                                                    10),
                                           random);
  CompileOptions options = kUncached;
  options.strided = {"U1"};
  const Kernel kernel = compile(parse(source.text), kGpu, options);
  planner::Problem problem = problem_of(source.text, gpu_here());
  problem.strided.resize(12);
  problem.strided[1] = true;
  for (int call = 0; call < 6; ++call) EXPECT_GT(check_call(kernel, problem, source, random), 0);
}

TEST(Parts, ReportTheFirstFaultByItsOwnNameAndOnlyOnce) {
  const Program program = parse(repeated(std::string(kRows) + "input at: i32[]\n",
                                         R"(input b{n}: f32[N]
p{n}(t, e) = sum(d, x{m}(t, d) * x{m}(0, (d + e) % 16))
x{n}(t, e) = x{m}(t, e) + p{n}(t, e) + b{n}(at())
)",
                                         20)
                                    .insert(0, "size N\n"));
  const Kernel kernel = compile(program, kGpu, kUncached);
  const DeviceArray x(kGpu, f32, {5, 16});
  const DeviceArray b(kGpu, f32, {2});
  DeviceArray y(kGpu, f32, {5, 16});
  const auto call = [&](std::int32_t at) {
    std::vector<Buffer> inputs = {x, Buffer(&at, {})};
    inputs.resize(22, b);
    kernel(inputs, {y});
    synchronize(kGpu);
  };
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [&] { call(2); }), HasSubstr("outside b1,"));
  call(1);
  EXPECT_THAT(cuda::here(y), ::testing::Each(0));
}

}  // namespace
}  // namespace kiln::testing
