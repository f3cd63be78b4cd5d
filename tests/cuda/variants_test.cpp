// The variants of a GPU kernel with run-time sizes.
#include <gmock/gmock.h>

#include "jit/compile.h"
#include "jit/request.h"
#include "runtime/cuda/gpu.h"
#include "tests/common/thrown.h"
#include "tests/cuda/support.h"
#include "tests/cuda/trials.h"

namespace kiln::cuda {
namespace {

using ::testing::Each;

const CacheOptions kNoCache = {.mode = CacheMode::off};

std::string with_values(std::string text, const testing::Values& values) {
  for (const auto& [name, value] : values) {
    const std::size_t digits = text.find(" " + name + " = ") + name.size() + 4;
    text.replace(digits, text.find_first_of(",\n", digits) - digits, std::to_string(value));
  }
  return text;
}

// Checks a call against the interpreter, and gives the instructions that it ran.
double instructions_of(const std::string& text, bool has_constant_sizes) {
  testing::Random random(1);
  const testing::RandomProgram source = testing::with_inputs(text, random);
  const Program program = parse(text);
  CompileOptions options = {.cache = kNoCache};
  const planner::Problem problem = jit::make_request(program, kGpu, options).problem;
  if (has_constant_sizes) options.sizes = runtime::named_sizes(*problem.program, source.sizes);
  const Kernel kernel = compile(program, kGpu, options);
  take_counters();
  EXPECT_GT(testing::check_call(kernel, problem, source, random), 0);
  return static_cast<double>(take_counters().value_or(simulator::Counters()).instructions);
}

TEST(GpuVariants, RunNearlyAsFewInstructionsAsConstantSizes) {
  const std::vector<std::string> programs = {
      with_values(testing::sample("matmul", "bf16"), {{"M", 256}, {"K", 512}, {"N", 256}}),
      with_values(testing::sample("matmul", "bf16"), {{"M", 200}, {"K", 328}, {"N", 136}}),
      with_values(testing::sample("attention_bf16"), {{"Heads", 2}, {"T", 200}}),
      with_values(testing::sample("softmax"), {{"M", 40}, {"N", 1001}}),
      with_values(testing::sample("add_layernorm"), {{"M", 50}})};
  for (const std::string& text : programs)
    EXPECT_LE(instructions_of(text, false), 1.25 * instructions_of(text, true)) << text;
}

Program doubling() {
  return parse(
      "size M, N\ninput X: f32[M, N]\nindex i < M, j < N\nY(i, j) = 2 * X(i, j)\noutput Y");
}

TEST(GpuVariants, AlignedStridesHaveOneOfTheirOwn) {
  const Kernel kernel =
      compile(doubling(), kGpu, {.sizes = {{"N", 96}}, .cache = kNoCache, .strided = {"X"}});
  const std::int64_t before = jit::compile_count();
  for (const int stride : {100, 128, 97, 99}) {
    Floats wide(std::size_t{70} * stride, -1);
    for (std::size_t n = 0; n < wide.size(); n += stride) std::fill_n(&wide[n], 96, 3);
    const DeviceArray x = there(wide);
    DeviceArray y(kGpu, f32, {70, 96});
    kernel({{x.data(), f32, {70, 96}, {{stride, 1}, kGpu}}}, {y});
    EXPECT_THAT(here(y), Each(6));
    EXPECT_EQ(jit::compile_count() - before, stride % 4 == 0 ? 1 : 2);
  }
}

TEST(GpuVariants, TheLastOnesServeWideClasses) {
  const Kernel kernel =
      compile(doubling(), kGpu, {.sizes = {{"M", 8}}, .cache = kNoCache, .max_variants = 4});
  const auto instructions = [&](std::int64_t length) {
    const DeviceArray x = DeviceArray::copy_of({Floats(8 * length, 3), {8, length}}, kGpu);
    DeviceArray y(kGpu, f32, {8, length});
    take_counters();
    kernel({x}, {y});
    EXPECT_THAT(here(y), Each(6));
    return take_counters().value_or(simulator::Counters()).instructions;
  };
  const std::int64_t before = jit::compile_count();
  const auto first = instructions(301);
  for (const int length : {302, 304, 1025, 2001, 3998, 4096}) instructions(length);
  EXPECT_EQ(jit::compile_count(), before + 4);
  EXPECT_EQ(instructions(301), first);
}

TEST(GpuVariants, TheNextCallHearsOfAFaultWhateverItsClass) {
  const Kernel kernel =
      compile(parse("size N\ninput T: f32[4]\ninput at: i32[N]\nindex i < N\nY(i) = T(at(i))\n"
                    "output Y"),
              kGpu, {.cache = kNoCache});
  const DeviceArray table = there(Floats(4, 1));
  const DeviceArray outside = there(std::vector<std::int32_t>(5000, 4));
  const DeviceArray inside = there(std::vector<std::int32_t>(2, 0));
  DeviceArray many(kGpu, f32, {5000});
  DeviceArray few(kGpu, f32, {2});
  kernel({table, outside}, {many});
  {
    const Scope scope(0);
    driver().wait_for_stream(nullptr);
  }
  EXPECT_THAT(testing::thrown(ErrorCode::out_of_bounds, [&] { kernel({table, inside}, {few}); }),
              ::testing::HasSubstr("outside T"));
  synchronize(kGpu);
}

TEST(GpuVariants, OneMayFirstBeMetDuringACapture) {
  const Kernel kernel =
      compile(parse("size M, N\ninput const w: f32[N]\ninput X: f32[M, N]\nindex i < M, j < N\n"
                    "Y(i, j) = w(j) * X(i, j)\noutput Y"),
              kGpu, {.cache = kNoCache})
          .bind({there(Floats(96, 2))});
  const DeviceArray x = DeviceArray::copy_of({Floats(6720, 3), {70, 96}}, kGpu);
  DeviceArray y(kGpu, f32, {70, 96});
  const auto stream = make_stream();
  // A scope relaxes the thread's mode, so none may last through the capture.
  const auto in_scope = [](const auto& function, auto... arguments) {
    const Scope scope(0);
    function(arguments...);
  };
  const std::int64_t before = jit::compile_count();
  in_scope(DriverFunction<Stream, int>("cuStreamBeginCapture_v2"), stream.get(), 0);
  kernel({x}, {y}, {.stream = stream.get()});
  GraphHandle graph = nullptr;
  in_scope(DriverFunction<Stream, GraphHandle*>("cuStreamEndCapture"), stream.get(), &graph);
  EXPECT_EQ(jit::compile_count(), before + 1);
  EXPECT_THAT(here(y), Each(0));

  const Scope scope(0);
  GraphExecHandle instance = nullptr;
  driver().instantiate_graph(&instance, graph, 0);
  driver().launch_graph(instance, stream.get());
  EXPECT_THAT(here(y, stream.get()), Each(6));
  driver().destroy_graph_exec(instance);
  driver().destroy_graph(graph);
}

}  // namespace
}  // namespace kiln::cuda
