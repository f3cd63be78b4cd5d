// Kernels with loops on the CPU, against the interpreter.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "dsl/ir_of.h"
#include "runtime/sizes.h"
#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"
#include "tests/programs/loop_cases.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;

// Empty if the kernel is right at these sizes.
std::string mismatch_at(const Kernel& kernel, const Program& program, const Sizes& sizes) {
  const auto source = ir::ir_of(program);
  std::vector<std::int64_t> values;
  for (const ir::SizeInfo& size : source->sizes)
    values.push_back(std::ranges::find(sizes, size.name, &SizeValue::name)->value);
  std::vector<Array> arrays;
  for (int input = 0; input < source->input_count; ++input) {
    const DType type = source->tensors[input].type;
    const Dims shape = runtime::shape_of(*source, input, values);
    arrays.push_back(type == f32 || type == f64 ? fractions(type, shape, input)
                                                : small_integers(type, shape, input));
  }
  const std::vector<Buffer> inputs(arrays.begin(), arrays.end());
  return mismatch(kernel, program, inputs, values, {.sizes = sizes});
}

TEST(Loops, AreRightForAnyNumberOfSteps) {
  for (const auto& [name, text, blocked] : kLoopCases) {
    const Program program = parse(text);
    for (const std::string_view schedule : {std::string_view(), blocked}) {
      const Kernel kernel =
          kernel_for(program, {.schedule = parse_schedule(schedule), .max_variants = 0});
      for (const std::int64_t steps : {0, 1, 2, 3, 6, 7}) {
        EXPECT_EQ(mismatch_at(kernel, program, {{"N", 19}, {"T", steps}}), "")
            << name << " with T = " << steps << " under " << schedule;
      }
      if (blocked.empty()) break;
    }
  }
}

TEST(Loops, HaveVariantsAndFixedSizes) {
  const Program program = parse(kFloydWarshall.text);
  const Sizes sizes = {{"N", 70}, {"T", 5}};
  EXPECT_EQ(mismatch_at(kernel_for(program), program, sizes), "");
  EXPECT_EQ(mismatch_at(kernel_for(program, {.sizes = sizes}), program, sizes), "");
}

TEST(Loops, ReadBoundConstants) {
  const Program program = parse(kRecurrent.text);
  const Kernel unbound = kernel_for(program);
  const Array x = fractions(f32, {7, 3, 19});
  const Array w = fractions(f32, {19, 19}, 1);
  const Array h = fractions(f32, {3, 19}, 2);
  EXPECT_EQ(numbers_in(call(unbound.bind({w, h}), program, {x})[1]),
            numbers_in(call(unbound, program, {x, w, h})[1]));
}

// Once the step is a size, these positions look like those that are checked before the call.
TEST(Loops, CheckPositionsThatAreNotLinearInTheStep) {
  for (const char* position : {"t * t", "t * i", "t / 2 + 3"}) {
    for (const char* state : {"U(i)", "U(3 - i)"}) {
      const Program program =
          program_from(fmt::format("size T;input X: f32[5];input A: f32[4];index i < 4, t < T;"
                                   "F = iterate(t, U = A) {{;next U(i) = {} + X({});}};output F",
                                   state, position));
      const Kernel kernel = kernel_for(program);
      const Array x = fractions(f32, {5});
      const Array a = fractions(f32, {4});
      Array result(f32, {4});
      kernel({x, a}, {result}, {.sizes = {{"T", 2}}});
      EXPECT_THAT(thrown(ErrorCode::out_of_bounds,
                         [&] { kernel({x, a}, {result}, {.sizes = {{"T", 5}}}); }),
                  HasSubstr("outside X"));
    }
  }
}

TEST(Loops, ReadNothingAfterTheyHaveEnded) {
  const Program program = program_from(
      "input X: i32[3];index t < 100;"
      "S = iterate(t, s = cast(i32, 0)) {;next s = s + X(t * t);until t == 1;};output S");
  EXPECT_EQ(numbers_in(call(kernel_for(program), program, {array_of(i32, {3}, {5, 6, 7})})[0]),
            Numbers{11});
}

// Algebra proves this step to be a sum, which a reduction could regroup.
TEST(Loops, RoundAsTheyAreWritten) {
  const Program program = program_from(
      "input X: f32[4000];index t < 4000;S = iterate(t, s = 1e8) {;next s = s + X(t);};output S");
  const Array ones = array_of(f32, {4000}, [](std::int64_t) { return 1; });
  EXPECT_EQ(numbers_in(call(kernel_for(program), program, {ones})[0]), Numbers{1e8});
}

// Without its exits, either would take hours.
TEST(Loops, LeaveEachVectorOnceItHasSettled) {
  for (const char* next :
       {"0.5 * (x(i) + A(i) / x(i))", "where(x(i) * x(i) > A(i), x(i) - 1 + 0 * t, x(i))"}) {
    const Program program =
        program_from(fmt::format("input A: f64[37];index i < 37, t < 1000000000000;"
                                 "R = iterate(t, x = A) {{;next x(i) = {};}};output R",
                                 next));
    const Kernel kernel = kernel_for(program, {.schedule = parse_schedule("R.block(t, whole)")});
    const Array squares = array_of(f64, {37}, [](std::int64_t n) { return 1 << (2 * (n % 5)); });
    const Numbers roots = numbers_in(call(kernel, program, {squares})[0]);
    for (std::size_t n = 0; n < roots.size(); ++n) EXPECT_EQ(roots[n], 1 << (n % 5));
  }
}

TEST(Loops, CanBeInterrupted) {
  for (const char* next : {"U(i) + 1", "U(7 - i) + 1"}) {
    const Program program =
        program_from(fmt::format("size T;input A: i64[8];index i < 8, t < T;F = iterate(t, U = A) "
                                 "{{;next U(i) = {};}};output F",
                                 next));
    const Kernel kernel = kernel_for(program);
    const Array start(i64, {8});
    Array result(i64, {8});
    int asked = 0;
    const InterruptScope scope([&] { return ++asked == 2; });
    EXPECT_THAT(
        thrown(ErrorCode::interrupted,
               [&] { kernel({start}, {result}, {.sizes = {{"T", std::int64_t{1} << 40}}}); }),
        HasSubstr("interrupted"));
    kernel({start}, {result}, {.sizes = {{"T", 3}}});
    EXPECT_THAT(numbers_in(result), ::testing::Each(3));
  }
}

}  // namespace
}  // namespace kiln::testing
